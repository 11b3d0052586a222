#include "workers/host/ring.h"

#include <algorithm>
#include <limits>

namespace culprit {
namespace {

constexpr std::uint64_t kElement = Sums::kElementBytes;
// One chunk is what each link has in flight. A larger buffer is reduced in several laps.
constexpr Bytes kLongestChunk = Bytes::mib(1);
// A large ring's chunks are so short that each late wake-up would leave a link idle. So sustain()
// fuses consecutive all-reduces, as training frameworks do, into chunks of at least this length.
constexpr Bytes kShortestFusedChunk = Bytes::kib(128);

std::uint64_t divide_up(std::uint64_t count, std::uint64_t parts) {
  return (count + parts - 1) / parts;
}

std::uint64_t longest_chunk_for(Bytes largest) {
  return std::clamp(largest, kShortestFusedChunk, kLongestChunk).count / kElement;
}

template <typename Byte>
std::span<Byte> at_most(std::span<Byte> bytes, std::uint64_t elements) {
  return bytes.first(std::min(bytes.size(), elements * kElement));
}

}  // namespace

// With room for more than a chunk on every link, the ring can never be full everywhere.
PipeShape Ring::shape_for(Bytes largest, Seconds trial_duration) {
  const std::uint64_t bytes = 2 * longest_chunk_for(largest) * kElement;
  return {.capacity = Bytes::kib(4 * divide_up(bytes, 4096)), .trial_duration = trial_duration};
}

Ring::Ring(std::unique_ptr<Pipe> pipe, RingSchedule schedule, Bytes largest, std::uint32_t seed,
           const Sums& sums)
    : pipe_(std::move(pipe)),
      sums_(sums),
      schedule_(schedule),
      longest_chunk_(longest_chunk_for(largest)),
      seed_(seed) {}

void Ring::begin(std::uint64_t chunk, std::uint64_t laps) {
  chunk_ = chunk;
  laps_ = laps;
  first_sent_ = lap_ = offset_ = 0;
  step_ = 0;
  seed_ = payload_word(seed_ + 1);
}

std::uint32_t Ring::place_of(std::uint64_t lap, int chunk, std::uint64_t offset) const {
  return seed_ + (lap * schedule_.members + chunk) * chunk_ + offset;
}

bool Ring::send_first_chunk() {
  const auto out = at_most(pipe_->room(), chunk_ - first_sent_);
  sums_.write_input(out, place_of(0, schedule_.position, first_sent_),
                    weight_of(schedule_.position, 1, schedule_.members));
  pipe_->commit(out.size());
  first_sent_ += out.size() / kElement;
  return !out.empty();
}

// After the first chunk, each element received makes one element to send. At a lap's last step,
// which passes nothing on, that is the input for the next lap.
bool Ring::relay() {
  if (first_sent_ < chunk_) return send_first_chunk();
  auto in = at_most(pipe_->unread(), chunk_ - offset_);
  const auto out = at_most(pipe_->room(), in.size() / kElement);
  if (out.empty()) return false;
  in = in.first(out.size());

  const int chunk = schedule_.chunk_received(step_);
  const std::uint32_t own = weight_of(schedule_.position, 1, schedule_.members);
  wrong_ +=
      sums_.check_and_add(in, out, place_of(lap_, chunk, offset_),
                          weight_of(chunk, schedule_.inputs_received(step_), schedule_.members),
                          schedule_.adds_own_input(step_) ? own : 0);
  pipe_->consume(in.size());
  if (schedule_.passes_on(step_)) {
    pipe_->commit(out.size());
  } else if (lap_ + 1 < laps_) {
    sums_.write_input(out, place_of(lap_ + 1, schedule_.position, offset_), own);
    pipe_->commit(out.size());
  }

  offset_ = (offset_ + in.size() / kElement) % chunk_;
  if (offset_ == 0) step_ = (step_ + 1) % schedule_.steps();
  if (offset_ == 0 && step_ == 0) ++lap_;
  return true;
}

void Ring::all_reduce(Bytes size, std::uint64_t iterations, Deadline deadline) {
  const std::uint64_t share =
      std::max<std::uint64_t>(divide_up(size.count, kElement * schedule_.members), 1);
  const std::uint64_t laps = divide_up(share, longest_chunk_);
  begin(divide_up(share, laps), laps * iterations);
  while (lap_ < laps_) {
    const bool worked = relay();
    const auto now = Clock::now();
    if ((!pipe_->pump(now) && !worked) || now >= deadline) pipe_->wait(deadline);
  }
  pipe_->flush(deadline, true);
}

// No member may stop while another still takes samples. So a first signal goes round the ring,
// passed on by each member that has its samples. When it is back, a second one stops them all.
std::vector<Bandwidth> Ring::sustain(Seconds duration, Deadline deadline) {
  begin(longest_chunk_, std::numeric_limits<std::uint64_t>::max());
  pipe_->expect_stream({longest_chunk_ * kElement});
  RateMeter meter(Clock::now(), pipe_->arrived(), duration);
  const int head_start = schedule_.position == 0 ? 1 : 0;
  for (int signals_sent = 0; signals_sent < 2;) {
    const bool worked = relay();
    const bool moved = pipe_->pump(Clock::now());
    const auto now = Clock::now();
    meter.record(now, pipe_->arrived());
    if (meter.done() && signals_sent < pipe_->signals_heard() + head_start) {
      pipe_->signal();
      ++signals_sent;
    } else if ((!moved && !worked) || now >= deadline) {
      // The signals pass every member in turn, so none may sleep long on them.
      if (meter.done()) pipe_->expect_stream({longest_chunk_ * kElement / schedule_.members});
      pipe_->wait(deadline, meter.done());
    }
  }
  pipe_->flush(deadline, false);
  return meter.samples();
}

}  // namespace culprit
