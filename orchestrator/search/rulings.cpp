#include "orchestrator/search/rulings.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "orchestrator/search/inquiry.h"

namespace culprit::search {
namespace {

// The odds rest on estimates of the noise, which do not support a higher figure.
constexpr double kHighestConfidence = 0.9999;

bool lies_within(const Suspect& suspect, NodeId node) {
  return suspect.node == node && suspect.kind != CulpritKind::link;
}

Ruling rule_on(const Analysis& analysis, const Case& open, const RoundBuilder& empty_round) {
  const Inquiry inquiry(analysis, open, empty_round);
  Ruling ruling{.open = &open, .suspect = open.suspect, .rivals = inquiry.standing_rivals()};
  const NodeId node = open.suspect.node;
  const auto is_at_same_node = [&](const Rival& rival) {
    return node >= 0 && lies_within(open.suspect, node) &&
           std::ranges::all_of(rival.suspects,
                               [&](const Suspect& suspect) { return lies_within(suspect, node); });
  };
  ruling.convicted =
      inquiry.beats_chance() && std::ranges::all_of(ruling.rivals, [&](const Rival* rival) {
        return is_at_same_node(*rival);
      });
  // Only a write tells GPUDirect from the library's settings, and some transports have none.
  const auto is_a_write = [&](int index) {
    return analysis.readings.all[index].path.shape == Shape::write;
  };
  if (ruling.suspect.layer == Layer::gpudirect && std::ranges::none_of(open.bad, is_a_write)) {
    ruling.suspect.layer = Layer::collective;
  }
  const bool widened = ruling.convicted && !ruling.rivals.empty();
  if (widened)
    ruling.suspect = {.kind = CulpritKind::node, .layer = ruling.suspect.layer, .node = node};

  // Forms of one fault are not separate explanations, so only the closest rival counts.
  double against = std::exp(-open.odds);
  const auto closest = std::ranges::find_if(
      open.rivals, [&](const Rival& rival) { return !widened || !is_at_same_node(rival); });
  if (closest != open.rivals.end()) against += std::exp(-closest->margin);
  ruling.confidence = std::min(1 / (1 + against), kHighestConfidence);
  return ruling;
}

using Hops = std::set<std::pair<NodeId, NodeId>>;

// Moves one end of each slow link a few places on, or drops it where the ring is too small.
void avoid_hops(std::vector<NodeId>& ring, const Hops& slow) {
  const auto is_slow = [&](std::size_t i) {
    return slow.contains(std::minmax(ring[i % ring.size()], ring[(i + 1) % ring.size()]));
  };
  for (std::size_t i = 0; ring.size() > 1 && i < ring.size();) {
    if (!is_slow(i)) {
      ++i;
      continue;
    }
    const std::size_t end = (i + 1) % ring.size();
    const std::size_t beyond = (i + 2) % ring.size();
    std::swap(ring[end], ring[beyond]);
    if (!is_slow(i) && !is_slow(i + 1) && !is_slow(i + 2)) continue;
    ring.erase(ring.begin() + static_cast<std::ptrdiff_t>(beyond));
    i = 0;
  }
}

}  // namespace

std::vector<Ruling> rule_on_cases(const Analysis& analysis) {
  const RoundBuilder empty_round = analysis.begin(Stage::confirm);
  std::vector<Ruling> rulings;
  for (const Case& open : analysis.cases) {
    const auto slow_again = std::ranges::count_if(open.bad, [&](int index) {
      const Reading& reading = analysis.readings.all[index];
      return reading.stage == Stage::confirm && reading.outcome != Outcome::unsteady;
    });
    if (open.odds > 0 || (slow_again > 2 && open.contradicts.empty()))
      rulings.push_back(rule_on(analysis, open, empty_round));
  }
  return rulings;
}

Remainder remainder_of(const Analysis& analysis, const std::vector<Ruling>& rulings,
                       const std::vector<NodeId>& also_without) {
  const Roster& roster = analysis.roster;
  Remainder remainder;
  std::vector<bool> dropped(roster.size());
  for (const NodeId node : also_without) dropped[node] = true;
  Hops slow_hops;
  RailSet slow_rails = 0;
  const auto leave_out = [&](const Suspect& suspect) {
    switch (suspect.kind) {
      case CulpritKind::fleet: remainder.sound = false; break;
      case CulpritKind::rail: slow_rails |= suspect.rails; break;
      case CulpritKind::link: slow_hops.emplace(suspect.node, suspect.peer); break;
      case CulpritKind::uplink:
        for (const NodeId node : suspect.boundary->members) dropped[node] = true;
        break;
      default: dropped[suspect.node] = true;
    }
  };
  for (const Ruling& ruling : rulings) {
    leave_out(ruling.suspect);
    // Without one of two leaves, nothing crosses the uplink of either.
    if (ruling.suspect.kind == CulpritKind::uplink) continue;
    for (const Rival* rival : ruling.rivals) std::ranges::for_each(rival->suspects, leave_out);
  }
  for (const NodeId node : roster.networked()) {
    if (!dropped[node] && !roster.lacks_ports(node)) remainder.nodes.push_back(node);
  }
  avoid_hops(remainder.nodes, slow_hops);
  remainder.rails =
      remainder.nodes.empty() ? 0 : roster.common_rails(remainder.nodes) & ~slow_rails;
  return remainder;
}

}  // namespace culprit::search
