#include "orchestrator/search/arithmetic.h"

#include <algorithm>

#include "common/statistics.h"

namespace culprit::search {
namespace {

// The most that a healthy ring pays for each rank. GPUs take a few microseconds, sockets more.
constexpr Seconds kLongestGpuStep{5e-6};
constexpr Seconds kLongestHostStep{50e-6};
// A buffer is sized to take this long on the wire, and this many times the ring's latency.
constexpr Seconds kBufferTime{0.02};
constexpr double kBufferOverLatency = 20;
constexpr Bytes kSmallestBuffer = Bytes::kib(16);
// A shorter trial, or one that moves less through a NIC, reads the switches' buffers, not the link.
constexpr Seconds kShortestTrial{0.25};
constexpr Seconds kLongestTrial{4};
constexpr Bytes kLeastTraffic = Bytes::kib(1536);
// Stands in for the rate while nothing has been measured, and for a node's inside.
constexpr Bandwidth kGuessedPace = Bandwidth::from_gbits(1);
constexpr Bandwidth kGuessedInside = Bandwidth::from_gbytes(200);
constexpr int kSweepSteps = 3;
constexpr double kSweepFactor = 4;

}  // namespace

Bandwidth at_size(Bandwidth peak, Seconds latency, Bytes size) {
  return size / (size / peak + latency);
}

Arithmetic::Arithmetic(const Observations& observations, const Roster& roster)
    : observations_(observations),
      roster_(roster),
      inside_(roster.kinds().size()),
      longest_step_(observations.inventory.backend == Backend::host ? kLongestHostStep
                                                                    : kLongestGpuStep),
      step_(longest_step_) {
  for (const MeasuredRound& round : observations.rounds) {
    if (round.stage == Stage::calibrate) read_calibration(round);
    if (round.stage == Stage::inside) read_insides(round);
    if ((round.stage == Stage::sweep || round.stage == Stage::verify) && !round.trials.empty()) {
      read_curve(round.trials[0], round.results[0]);
    }
  }
}

void Arithmetic::read_calibration(const MeasuredRound& round) {
  std::vector<Bandwidth> rates;
  for (const Result& result : round.results) {
    if (!result.samples.empty() && median(result.samples) > Bandwidth())
      rates.push_back(median(result.samples));
  }
  if (!rates.empty()) calibrated_ = quantile(rates, 0.75);
}

void Arithmetic::read_insides(const MeasuredRound& round) {
  std::vector<std::vector<Bandwidth>> rates(inside_.size());
  for (std::size_t i = 0; i < round.trials.size(); ++i) {
    const auto* alone = std::get_if<Collective>(&round.trials[i].what);
    const std::vector<Bandwidth>& samples = round.results[i].samples;
    if (alone == nullptr || samples.empty() || !roster_.is_active(alone->nodes[0])) continue;
    if (median(samples) > Bandwidth())
      rates[roster_.kind_index(alone->nodes[0])].push_back(median(samples));
  }
  for (std::size_t kind = 0; kind < rates.size(); ++kind) {
    if (!rates[kind].empty()) inside_[kind] = quantile(rates[kind], 0.75);
  }
}

// time = latency + size / peak, through the curve's first and last points.
void Arithmetic::read_curve(const Trial& trial, const Result& result) {
  const auto* ring = std::get_if<Collective>(&trial.what);
  if (ring == nullptr || ring->sizes.size() < 2 || result.curve.size() != ring->sizes.size())
    return;
  if (std::min(result.curve.front(), result.curve.back()) <= Bandwidth()) return;
  if (!std::all_of(ring->nodes.begin(), ring->nodes.end(),
                   [&](NodeId n) { return roster_.is_active(n); }))
    return;
  const auto small = static_cast<double>(ring->sizes.front().count);
  const auto large = static_cast<double>(ring->sizes.back().count);
  if (large < 4 * small) return;
  const Seconds short_time = ring->sizes.front() / result.curve.front();
  const Seconds long_time = ring->sizes.back() / result.curve.back();
  const Seconds latency = short_time - (long_time - short_time) * small / (large - small);
  step_ = std::clamp(latency / ranks_in(ring->nodes, roster_.rails_of(*ring)), Seconds(0), step_);
}

std::optional<Bandwidth> Arithmetic::ring_wire(int kind) const {
  const SearchSettings& settings = observations_.settings;
  const NodeKind& hardware = roster_.kinds()[kind];
  if (!settings.expect || kind != 0 || hardware.rails == 0) return hardware.wire;
  return *settings.expect / settings.thresholds.ring_efficiency / count(hardware.rails);
}

bool Arithmetic::knows_rate(std::span<const NodeId> nodes) const {
  return std::all_of(nodes.begin(), nodes.end(),
                     [&](NodeId node) { return ring_wire(roster_.kind_index(node)).has_value(); });
}

Bandwidth Arithmetic::ceiling(std::span<const NodeId> nodes, RailSet rails) const {
  std::optional<Bandwidth> least;
  for (const NodeId node : nodes) {
    const int kind = roster_.kind_index(node);
    Bandwidth most = ring_wire(kind).value_or(pace(kind)) * std::max(count(rails), 1);
    if (is_capped_inside(node, rails) && !observations_.settings.expect) {
      most = std::min(most, *inside_[kind] / observations_.settings.thresholds.ring_efficiency);
    }
    least = std::min(most, least.value_or(most));
  }
  return least.value_or(kGuessedPace);
}

bool Arithmetic::is_capped_inside(NodeId node, RailSet rails) const {
  const int kind = roster_.kind_index(node);
  return inside_[kind] && ranks_in({&node, 1}, rails) > 1 &&
         pace(kind) * count(rails) > *inside_[kind];
}

int Arithmetic::ranks_in(std::span<const NodeId> nodes, RailSet rails) const {
  int ranks = 0;
  for (const NodeId node : nodes) {
    const int own_rails = count(roster_.rails(node));
    ranks += std::max(
        1, own_rails == 0 ? roster_.gpus(node) : roster_.gpus(node) * count(rails) / own_rails);
  }
  return ranks;
}

Seconds Arithmetic::ring_latency(std::span<const NodeId> nodes, RailSet rails) const {
  return step_ * ranks_in(nodes, rails);
}

// The rate to size trials by. A fabric far below its ports' rate would never finish a full buffer.
Bandwidth Arithmetic::pace(int kind) const {
  const std::optional<Bandwidth> wire =
      roster_.kinds()[kind].wire ? roster_.kinds()[kind].wire : ring_wire(kind);
  if (calibrated_ && (!wire || *calibrated_ < *wire / 2)) return *calibrated_;
  return wire.value_or(observations_.inventory.backend == Backend::host ? kGuessedPace
                                                                        : kGuessedInside / 8);
}

Bytes Arithmetic::size_for(std::span<const NodeId> nodes, RailSet rails) const {
  Bandwidth busbw = pace(roster_.kind_index(nodes[0])) * std::max(count(rails), 1);
  if (nodes.size() == 1 && roster_.gpus(nodes[0]) > 0) {
    busbw = roster_.kind_of(nodes[0]).inside_busbw.value_or(kGuessedInside);
  }
  const Seconds time =
      std::max(kBufferTime, longest_step_ * ranks_in(nodes, rails) * kBufferOverLatency);
  const auto wanted =
      static_cast<std::uint64_t>(std::min(busbw.bytes_per_second() * time.count(), 1e15));
  const Bytes rounded{std::bit_floor(wanted + wanted / 3)};
  return std::min(std::max(rounded, kSmallestBuffer), observations_.inventory.max_bytes);
}

std::vector<Bytes> Arithmetic::sweep_sizes(std::span<const NodeId> nodes, RailSet rails) const {
  constexpr std::size_t kMostSizes = 64;
  const SearchSettings& settings = observations_.settings;
  const Bytes usual = std::max(size_for(nodes, rails), settings.min_bytes.value_or(Bytes{}));
  const Bytes largest =
      std::min(settings.max_bytes.value_or(usual), observations_.inventory.max_bytes);
  const double factor = settings.step_factor.value_or(kSweepFactor);
  const double from_largest =
      static_cast<double>(largest.count) / std::pow(kSweepFactor, kSweepSteps);
  std::vector<Bytes> sizes;
  double size = settings.min_bytes ? static_cast<double>(settings.min_bytes->count)
                                   : std::max(from_largest, 8.0);
  while (size < static_cast<double>(largest.count) && sizes.size() + 1 < kMostSizes) {
    sizes.push_back({static_cast<std::uint64_t>(size)});
    size = std::max(size * factor, size + 1);
  }
  sizes.push_back(largest);
  return sizes;
}

Seconds Arithmetic::duration_for(NodeId node) const {
  return std::clamp(kLeastTraffic / pace(roster_.kind_index(node)), kShortestTrial, kLongestTrial);
}

Seconds Arithmetic::timeout_for(Seconds duration, std::size_t nodes, std::size_t sizes) const {
  // Enough to connect: NCCL does so within its first collective, and a driver may launch a job.
  constexpr std::array kSetUp{Seconds(1.5), Seconds(30), Seconds(60)};  // by Backend
  constexpr Seconds kSetUpForEachNode{0.01};
  if (observations_.settings.trial_timeout) return *observations_.settings.trial_timeout;
  return kSetUp.at(static_cast<std::size_t>(observations_.inventory.backend)) +
         kSetUpForEachNode * nodes + duration * (3 + sizes);
}

}  // namespace culprit::search
