#include "orchestrator/search/ring_grades.h"

#include <algorithm>

#include "orchestrator/search/yardstick.h"

namespace culprit::search {
namespace {

// A long ring runs at the pace of its worst healthy hop, a little under a typical pair.
constexpr double kRingShareOfPairs = 0.85;
// The latency comes from a noisy curve.
constexpr double kLatencyMargin = 1.2;

// The efficiency below which the ring is slow, whatever the other rings do.
std::optional<double> ring_floor(const RingReading& reading,
                                 const std::vector<std::optional<double>>& pair_levels,
                                 const Thresholds& thresholds, const Roster& roster,
                                 const Arithmetic& arithmetic) {
  std::optional<double> floor;
  for (const NodeId node : reading.ring->nodes) {
    if (const std::optional<double> level = pair_levels[roster.kind_index(node)]) {
      floor = std::min(*level * kRingShareOfPairs, floor.value_or(*level));
    }
  }
  if (!arithmetic.knows_rate(reading.ring->nodes)) return floor;
  // Pairs that pass set the standard. Pairs that fail do not lower it.
  const bool pairs_pass = floor && *floor >= thresholds.wire_floor * kRingShareOfPairs;
  return pairs_pass ? floor : thresholds.wire_floor;
}

Bandwidth ring_speed_at(const RingReading& reading, double efficiency, double latency_margin,
                        const Arithmetic& arithmetic) {
  const Collective& ring = *reading.ring;
  return at_size(arithmetic.ceiling(ring.nodes, reading.rails) * efficiency,
                 arithmetic.ring_latency(ring.nodes, reading.rails) * latency_margin,
                 ring.sizes.back());
}

}  // namespace

double latency_share(const Collective& ring, RailSet rails, const Arithmetic& arithmetic) {
  return arithmetic.ring_latency(ring.nodes, rails) /
         (ring.sizes.back() / arithmetic.ceiling(ring.nodes, rails));
}

void grade_rings(Readings& readings, const std::vector<std::optional<double>>& pair_levels,
                 const Observations& observations, const Roster& roster,
                 const Arithmetic& arithmetic) {
  const Thresholds& thresholds = observations.settings.thresholds;
  const auto result_of = [&](const RingReading& reading) -> const Result& {
    return observations.rounds[reading.ref.round].results[reading.ref.trial];
  };
  std::map<std::pair<int, int>, Peers> peers;  // by round and kind
  const auto peers_of = [&](const RingReading& reading) -> Peers& {
    return peers[{reading.ref.round, roster.kind_index(reading.ring->nodes[0])}];
  };
  for (const RingReading& reading : readings.rings) {
    if (reading.speed.typical <= Bandwidth() || reading.ring->algorithm != Algorithm::ring)
      continue;
    peers_of(reading).add(result_of(reading), ring_speed_at(reading, 1, 1, arithmetic));
  }
  std::map<const Peers*, double> peer_lines;
  for (const auto& [key, own] : peers) {
    if (own.efficiencies.size() > 1)
      peer_lines[&own] = *own.level() * (1 - own.tolerance(thresholds));
  }

  for (RingReading& reading : readings.rings) {
    const Result& result = result_of(reading);
    if (result.status != Status::ok) {
      reading.outcome = outcome_of_failure(result.status);
      reading.below_line = reading.outcome != Outcome::unjudged;
      continue;
    }
    const std::optional<double> floor =
        ring_floor(reading, pair_levels, thresholds, roster, arithmetic);
    const Bandwidth line =
        std::max(floor ? ring_speed_at(reading, *floor, kLatencyMargin, arithmetic) : Bandwidth(),
                 ring_speed_at(reading, 1, 1, arithmetic) * peer_lines[&peers_of(reading)]);
    const bool rate_known = arithmetic.knows_rate(reading.ring->nodes);
    const bool below_line = reading.speed.typical < line;
    if (line <= Bandwidth() || (result.host_limited && (below_line || !rate_known))) continue;
    reading.below_line = below_line;
    reading.outcome = below_line ? Outcome::slow : Outcome::fast;
    if (is_unsteady(reading.speed, line)) reading.outcome = Outcome::unsteady;
    reading.clears = reading.outcome == Outcome::fast && rate_known &&
                     reading.ring->algorithm == Algorithm::ring &&
                     !arithmetic.is_capped_inside(reading.ring->nodes[0], reading.rails) &&
                     latency_share(*reading.ring, reading.rails, arithmetic) < kSharpLatencyShare;
  }
}

}  // namespace culprit::search
