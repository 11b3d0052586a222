#include "orchestrator/search/boundaries.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "common/statistics.h"

namespace culprit::search {
namespace {

// Nodes behind one slow uplink are slowed by about the same.
constexpr double kLikeShare = 0.08;
constexpr std::size_t kLargestUsualLeaf = 64;

using Hop = std::pair<NodeId, NodeId>;

Hop hop_of(const Path& path) {
  return std::minmax(path.a, path.b);
}

// The hops that went badly more than once, and the rails on which they never went well.
std::map<Hop, RailSet> find_cuts(const Readings& readings) {
  std::map<Hop, std::pair<int, RailSet>> bad;
  for (const Reading& reading : readings.all) {
    if (!reading.path.between_nodes() || !reading.is_bad()) continue;
    auto& [times, rails] = bad[hop_of(reading.path)];
    ++times;
    rails |= reading.path.rails;
  }
  std::map<Hop, RailSet> cuts;
  for (auto& [hop, entry] : bad) {
    auto& [times, rails] = entry;
    for (const int index : readings.of_node[hop.first]) {
      const Reading& reading = readings.all[index];
      const bool went_well =
          reading.outcome == Outcome::fast && !reading.capped && reading.path.shape == Shape::pair;
      if (went_well && reading.path.touches(hop.second)) rails &= ~reading.path.rails;
    }
    // A single bad trial outside the screening was aimed at a suspect, so it is no accident.
    const auto aimed = [&, &hop = hop](int index) {
      const Reading& reading = readings.all[index];
      return reading.stage == Stage::confirm && reading.is_bad() &&
             reading.path.touches(hop.second);
    };
    const std::vector<int>& own = readings.of_node[hop.first];
    if (rails != 0 && (times > 1 || std::any_of(own.begin(), own.end(), aimed))) cuts[hop] = rails;
  }
  return cuts;
}

// The groups within which every node reaches every other on this rail without crossing a cut,
// largest first.
std::vector<std::vector<NodeId>> islands_on(int rail, const NodeKind& kind,
                                            const std::map<Hop, RailSet>& cuts,
                                            const Readings& readings, const Roster& roster,
                                            bool trust_untested_hops) {
  std::vector<NodeId> parent(roster.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](NodeId node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  const auto join = [&](NodeId a, NodeId b) {
    const auto cut = cuts.find(std::minmax(a, b));
    if (cut == cuts.end() || !has(cut->second, rail)) parent[root(a)] = root(b);
  };
  for (const NodeId node : kind.members) {
    const NodeId next = roster.neighbour(node, 1);
    const auto tests_hop = [&](int index) { return readings.all[index].path.touches(next); };
    if (trust_untested_hops || std::ranges::any_of(readings.of_node[node], tests_hop))
      join(node, next);
  }
  for (const Reading& reading : readings.all) {
    if (reading.path.shape != Shape::pair || !has(reading.path.rails, rail)) continue;
    if (reading.outcome == Outcome::fast && !reading.capped) join(reading.path.a, reading.path.b);
  }
  std::vector<std::vector<NodeId>> islands(roster.size());
  for (const NodeId node : kind.members) islands[root(node)].push_back(node);
  std::erase_if(islands, [](const auto& island) { return island.empty(); });
  std::stable_sort(islands.begin(), islands.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return islands;
}

// A hostfile in no particular order strews one leaf's nodes about, each slow with its neighbours.
// They are the small islands that are slowed alike.
std::vector<NodeId> slowed_alike(const std::vector<std::vector<NodeId>>& islands, int rail,
                                 const Readings& readings) {
  constexpr std::size_t kLargestStrewnIsland = 3;
  std::vector<std::pair<const std::vector<NodeId>*, double>> slowed;
  std::vector<double> levels;
  for (const std::vector<NodeId>& island : islands) {
    if (island.size() > kLargestStrewnIsland) continue;
    std::vector<double> shares;
    for (const NodeId node : island) {
      for (const int index : readings.of_node[node]) {
        const Reading& reading = readings.all[index];
        if (has(reading.path.rails, rail) && reading.is_bad()) shares.push_back(reading.share);
      }
    }
    if (shares.empty()) continue;
    levels.push_back(median(shares));
    slowed.emplace_back(&island, levels.back());
  }
  std::vector<NodeId> members;
  if (levels.empty()) return members;
  const double level = median(levels);
  for (const auto& [island, share] : slowed) {
    if (std::abs(share - level) <= kLikeShare * level)
      members.insert(members.end(), island->begin(), island->end());
  }
  std::sort(members.begin(), members.end());
  return members;
}

// Whether some trial between two of its members went this way.
bool has_inside(const Boundary& boundary, int rail, const Readings& readings, bool bad) {
  return std::ranges::any_of(boundary.members, [&](NodeId node) {
    return std::ranges::any_of(readings.of_node[node], [&](int index) {
      const Reading& reading = readings.all[index];
      return (bad ? reading.is_bad() : reading.outcome == Outcome::fast) &&
             has(reading.path.rails, rail) && boundary.holds(reading.path.other_than(node));
    });
  });
}

// Whether the slow hops out of it all reach about the same at best, as they would through one
// uplink.
bool has_like_cuts(const Boundary& boundary, int rail, const Readings& readings) {
  std::map<Hop, double> best;
  for (const NodeId node : boundary.members) {
    for (const int index : readings.of_node[node]) {
      const Reading& reading = readings.all[index];
      if (!reading.is_bad() || !has(reading.path.rails, rail) ||
          boundary.holds(reading.path.other_than(node)))
        continue;
      double& share = best[hop_of(reading.path)];
      share = std::max(share, reading.share);
    }
  }
  if (best.size() != 2) return best.size() > 2;
  const auto [low, high] = std::minmax(best.begin()->second, best.rbegin()->second);
  return high - low <= kLikeShare * high;
}

}  // namespace

// One node behind an uplink is no different from a slow node, and is named as such.
void Boundaries::add(Boundary boundary) {
  if (boundary.members.size() < 2) return;
  for (Boundary* known : around_[boundary.members[0]]) {
    if (known->members != boundary.members ||
        (!boundary.leaf.empty() && known->leaf != boundary.leaf))
      continue;
    known->cut_off = known->cut_off || boundary.cut_off;
    return;
  }
  Boundary& added = all_.emplace_back(std::move(boundary));
  for (const NodeId node : added.members) around_[node].push_back(&added);
}

void Boundaries::add_islands(const std::vector<std::vector<NodeId>>& islands, int rail,
                             const Readings& readings, const Roster& roster) {
  // The largest island is the rest of the cluster, unless it has an equal.
  const bool tie = islands.size() > 1 && islands[0].size() == islands[1].size();
  for (std::size_t i = tie ? 0 : 1; i < islands.size(); ++i) {
    Boundary island{.members = islands[i], .cut_off = true};
    // Any two faults cut a ring in two. A group that no leaf could be needs more to show for it.
    const bool unlikely = island.members.size() > kLargestUsualLeaf || !roster.leaves().empty();
    if (unlikely && !has_like_cuts(island, rail, readings)) continue;
    if (has_inside(island, rail, readings, false)) add(std::move(island));
  }
  // Nodes that are slow with each other too have faults of their own.
  Boundary strewn{.members = slowed_alike(islands, rail, readings), .cut_off = true};
  if (roster.leaves().empty() && !has_inside(strewn, rail, readings, true)) add(std::move(strewn));
}

void Boundaries::find(const Readings& readings, const Roster& roster) {
  around_.resize(roster.size());
  for (const Leaf& leaf : roster.leaves()) add({leaf.members, leaf.name});

  const std::map<Hop, RailSet> cuts = find_cuts(readings);
  for (int index = 0; index < std::ssize(roster.kinds()); ++index) {
    RailSet cut_rails = 0;
    for (const auto& [hop, rails] : cuts)
      cut_rails |= roster.kind_index(hop.first) == index ? rails : 0;
    for (const int rail : each(cut_rails)) {
      for (const bool trust_untested_hops : {true, false}) {
        add_islands(
            islands_on(rail, roster.kinds()[index], cuts, readings, roster, trust_untested_hops),
            rail, readings, roster);
      }
    }
  }
}

}  // namespace culprit::search
