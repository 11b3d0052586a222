#include "orchestrator/search/path_pool.h"

#include <algorithm>
#include <utility>

#include "orchestrator/search/partners.h"
#include "orchestrator/search/witnesses.h"

namespace culprit::search {
namespace {

constexpr std::size_t kMostNodesInPool = 6;
constexpr std::size_t kMostRepeats = 4;
constexpr std::size_t kSpotChecks = 4;
constexpr int kMostFruitlessRuns = 2;

class PoolBuilder {
 public:
  PoolBuilder(const Analysis& analysis, const Case& open, const RoundBuilder& round)
      : analysis_(analysis), roster_(analysis.roster), case_(open), round_(round) {}

  std::vector<Path> run() {
    std::vector<const Suspect*> suspects{&case_.suspect};
    for (const auto* others : {&case_.rivals, &case_.variants}) {
      for (const Rival& rival : *others) {
        for (const Suspect& suspect : rival.suspects) suspects.push_back(&suspect);
      }
    }
    for (const Suspect* suspect : suspects)
      job_settings_ = job_settings_ || suspect->reach == Reach::job_settings;
    for (const Suspect* suspect : suspects) around(*suspect);
    repeats();
    for (const Path& path : alibis_of(case_, analysis_.readings)) {
      if (!is_fruitless(path)) pool_.push_back(path);
    }
    return std::move(pool_);
  }

 private:
  void around(const Suspect& suspect) {
    if (suspect.is_wide()) {
      if (!std::exchange(spot_checked_, true)) spot_checks(roster_.kinds()[suspect.node_kind]);
    } else if (suspect.boundary != nullptr) {
      if (first_visit(boundaries_, suspect.boundary)) across(*suspect.boundary);
    } else {
      if (suspect.peer >= 0 && first_visit(hops_, std::pair(suspect.node, suspect.peer)))
        between(suspect.node, suspect.peer);
      around_node(suspect.node, suspect.rails);
      if (suspect.peer >= 0) around_node(suspect.peer, suspect.rails);
    }
  }

  template <typename Place>
  static bool first_visit(std::vector<Place>& seen, Place place) {
    if (seen.size() >= kMostNodesInPool || std::find(seen.begin(), seen.end(), place) != seen.end())
      return false;
    seen.push_back(place);
    return true;
  }

  void around_node(NodeId node, RailSet rails) {
    if (!first_visit(nodes_, node)) return;
    for (const NodeId partner : partners_for(analysis_, round_, node, rails, &case_))
      between(node, partner);
    within(node);
  }

  // Insiders from along the group, with outsiders that the screening did not pair them with.
  void across(const Boundary& boundary) {
    const std::vector<NodeId>& members = boundary.members;
    const std::size_t turn = analysis_.rounds_of(Stage::confirm);
    std::vector<NodeId> outsiders;
    for (const int direction : {1, -1}) {
      NodeId node = direction > 0 ? members.back() : members.front();
      std::size_t found = 0;
      for (std::size_t left = roster_.kind_of(node).members.size(); left > 0 && found < kSpotChecks;
           --left) {
        node = roster_.neighbour(node, direction);
        if (boundary.holds(node) || analysis_.is_accused(node)) continue;
        outsiders.push_back(node);
        ++found;
      }
    }
    for (std::size_t i = 0; i < kSpotChecks && !outsiders.empty(); ++i) {
      const NodeId insider =
          members[(1 + turn + i * std::max<std::size_t>(1, members.size() / kSpotChecks)) %
                  members.size()];
      between(insider, outsiders[(1 + turn + i) % outsiders.size()]);
    }
  }

  // A few pairs that have not met, each two apart so as to stay under one leaf.
  void spot_checks(const NodeKind& kind) {
    const std::vector<NodeId> order = roster_.by_leaf(kind.members);
    const std::size_t start = 2 * kSpotChecks * analysis_.rounds_of(Stage::confirm);
    for (std::size_t i = 0; i < kSpotChecks; ++i) {
      const std::size_t first = (start + i / 2 * 4 + i % 2) % order.size();
      between(order[first], order[(first + (order.size() > 2 ? 2 : 1)) % order.size()]);
      within(order[first]);
    }
  }

  void between(NodeId a, NodeId b) {
    if (a == b) return;
    const Path whole = pair_path(roster_, a, b);
    const std::vector<int> rails = each(whole.rails);
    for (const Memory memory : {Memory::host, Memory::gpu}) {
      if (memory == Memory::gpu && std::min(roster_.gpus(a), roster_.gpus(b)) == 0) continue;
      for (const int rail : rails) {
        offer(write_path(a, b, rail, memory));
        offer(write_path(b, a, rail, memory));
      }
    }
    for (const int rail : rails) offer(pair_path(roster_, a, b, only(rail)));
    if (rails.size() > 1) offer(whole);
    if (job_settings_ && !rails.empty())
      offer(pair_path(roster_, a, b, kEveryRail, Algorithm::automatic));
  }

  void within(NodeId node) {
    for (int gpu = 0; gpu < roster_.gpus(node); ++gpu) offer(gpu_path(node, gpu));
    if (roster_.gpus(node) > 1) offer(alone_path(node));
  }

  // No other case explains these, so none masks them.
  void repeats() {
    for (std::size_t i = 0; i < std::min(case_.bad.size(), kMostRepeats); ++i) {
      const Path& path =
          analysis_.readings
              .all[case_.bad[i * std::max<std::size_t>(1, case_.bad.size() / kMostRepeats)]]
              .path;
      if (!is_fruitless(path)) pool_.push_back(path);
    }
  }

  void offer(const Path& path) {
    if (analysis_.is_supported(path) && !analysis_.is_masked(path, &case_) && !is_fruitless(path))
      pool_.push_back(path);
  }

  bool is_fruitless(const Path& path) const {
    return analysis_.count_at(path.a, [&](const Reading& reading) {
      return reading.outcome == Outcome::unjudged && reading.path == path;
    }) >= kMostFruitlessRuns;
  }

  const Analysis& analysis_;
  const Roster& roster_;
  const Case& case_;
  const RoundBuilder& round_;
  bool job_settings_ = false;
  bool spot_checked_ = false;
  std::vector<NodeId> nodes_;
  std::vector<std::pair<NodeId, NodeId>> hops_;
  std::vector<const Boundary*> boundaries_;
  std::vector<Path> pool_;
};

}  // namespace

std::vector<Path> path_pool(const Analysis& analysis, const Case& open, const RoundBuilder& round) {
  return PoolBuilder(analysis, open, round).run();
}

}  // namespace culprit::search
