#include "orchestrator/search/partners.h"

#include <algorithm>
#include <tuple>

namespace culprit::search {
namespace {

// Two convict. The third stands in when one is busy, or turns out to be at fault too.
constexpr std::size_t kMostPartners = 3;
constexpr int kFarthestPartner = 24;

std::vector<NodeId> nodes_near(const Roster& roster, NodeId node, int rail) {
  std::vector<NodeId> near;
  const auto add = [&](NodeId other) {
    const bool comparable = other != node && roster.kind_index(other) == roster.kind_index(node);
    if (comparable && std::find(near.begin(), near.end(), other) == near.end())
      near.push_back(other);
  };
  for (int step = 1; step <= kFarthestPartner; ++step) {
    add(roster.neighbour(node, step));
    add(roster.neighbour(node, -step));
  }
  if (const int leaf = roster.leaf(node, rail); leaf >= 0) {
    const std::vector<NodeId>& members = roster.leaves()[leaf].members;
    std::for_each_n(members.begin(), std::min<std::size_t>(members.size(), kFarthestPartner), add);
  }
  return near;
}

}  // namespace

std::vector<NodeId> partners_for(const Analysis& analysis, const RoundBuilder& round, NodeId node,
                                 RailSet rails, const Case* besides) {
  const Roster& roster = analysis.roster;
  rails &= roster.rails(node);
  if (rails == 0) return {};
  const int rail = lowest(rails);
  const auto drawbacks = [&](NodeId other) {
    const Path path = pair_path(roster, node, other, rails);
    return std::tuple(
        path.rails == 0, analysis.is_masked(path, besides), analysis.is_accused(other),
        !analysis.is_cleared(other, path.rails), path.rails != rails, !round.is_idle(other),
        roster.leaf(other, rail) != roster.leaf(node, rail), roster.are_neighbours(node, other));
  };
  const std::vector<NodeId> near = nodes_near(roster, node, rail);
  std::vector<std::pair<decltype(drawbacks(node)), std::size_t>> ranked;
  for (std::size_t i = 0; i < near.size(); ++i) ranked.emplace_back(drawbacks(near[i]), i);
  std::sort(ranked.begin(), ranked.end());
  std::vector<NodeId> partners;
  for (std::size_t i = 0; i < std::min(ranked.size(), kMostPartners); ++i)
    partners.push_back(near[ranked[i].second]);
  return partners;
}

}  // namespace culprit::search
