#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/statistics.h"
#include "perftest/failure.h"
#include "perftest/pacing.h"
#include "workers/gpu/cuda/communicator.h"
#include "workers/gpu/cuda/measurements.h"

namespace culprit {
namespace {

// Well under the depth of CUDA's launch queue, beyond which queueing would block.
constexpr std::uint32_t kMostIterations = 256;
// A ring so slow that one all-reduce outlasts the trial needs no more samples to show it.
constexpr std::uint32_t kFewestSamples = 2;

// One GPU's share of an all-reduce.
class NcclRank final : public Measurement {
 public:
  NcclRank(const Task& task, const Nccl& nccl, const Device& device)
      : task_(task),
        ranks_(nccl, {&device}, task.position, task.members, CollectiveSpec{}, task.sizes.back()),
        id_(task.position == 0 ? new_id_text(nccl) : "") {}

  Json offer() override { return id_; }

  // NCCL connects at the first collective that needs a path, and the size picks the path. Those
  // calls belong to the start, with its long deadline. Their data moves under the trial's.
  void connect(const Json& /*previous*/, const Json& /*next*/, const Json& first,
               Deadline /*deadline*/) override {
    // A heading in NCCL's log, whose reader must not take our settings for the job's.
    fmt::print("# culprit: trial {}, rank {} of {}, with {}\n", task_.trial, task_.position,
               task_.members,
               task_.algorithm == Algorithm::ring ? "the ring forced" : "the job's settings");
    ranks_.join(first.get<std::string>());
    for (const Bytes size : task_.sizes) ranks_.queue(size, false);
  }

  Result measure(Deadline deadline) override {
    Result result;
    const Bytes largest = task_.sizes.back();
    for (const Bytes size : std::span(task_.sizes).first(task_.sizes.size() - 1)) {
      const auto iterations =
          std::clamp<std::uint64_t>(largest.count / 8 / std::max(size, Bytes::mib(1)).count, 1, 8);
      result.curve.push_back(busbw(size, ranks_.time(size, iterations, deadline) / iterations));
    }
    result.samples = take_samples(largest, deadline);
    if (!result.curve.empty()) result.curve.push_back(median(result.samples));
    if (const std::uint64_t wrong = ranks_.take_wrong()) {
      fail(Status::wrong, "{} of the all-reduce's sums were wrong. Data is being corrupted.",
           wrong);
    }
    return result;
  }

 private:
  Bandwidth busbw(Bytes size, Seconds time) const {
    return size / time * bus_factor(Operation::all_reduce, task_.members);
  }

  // Every rank must make the same calls, so they agree on how many fit into the trial's duration.
  std::vector<Bandwidth> take_samples(Bytes size, Deadline deadline) {
    constexpr std::uint32_t kSamples = RateMeter::kSamples;
    const Seconds once = ranks_.time(size, 1, deadline);
    const double fit = std::clamp<double>(task_.duration / once, 0, kSamples * kMostIterations);
    // Bounded again, because a ring that corrupts data can corrupt this number too.
    const std::uint32_t total =
        std::min(ranks_.agree_on_least(std::lround(fit), deadline), kSamples * kMostIterations);
    const std::uint32_t iterations = std::max(total / kSamples, 1U);
    std::vector<Bandwidth> samples;
    if (iterations == 1) samples.push_back(busbw(size, once));
    while (samples.size() < std::clamp(2 * total, kFewestSamples, kSamples)) {
      samples.push_back(busbw(size, ranks_.time(size, iterations, deadline) / iterations));
    }
    return samples;
  }

  Task task_;
  Communicator ranks_;
  std::string id_;
};

}  // namespace

std::unique_ptr<Measurement> make_nccl_rank(const Task& task, const Nccl& nccl,
                                            const Device& device) {
  if (task.members < 2 || task.sizes.empty()) {
    fail(Status::unsupported, "an all-reduce needs two GPUs or more, and a size");
  }
  return std::make_unique<NcclRank>(task, nccl, device);
}

}  // namespace culprit
