#include "orchestrator/search/coverage.h"

#include <algorithm>

#include "orchestrator/search/partners.h"

namespace culprit::search {
namespace {

// Once with all of a node's ports at work, and once by itself.
constexpr int kMostTriesForAPort = 2;

class Coverage {
 public:
  Coverage(const Analysis& analysis, RoundBuilder& round)
      : analysis_(analysis), roster_(analysis.roster), round_(round) {}

  void hops() {
    if (analysis_.rounds_of(Stage::pairs) == 0) return;
    for (const NodeKind& kind : roster_.kinds())
      cover_hop(kind.members.back(), kind.members.front());
  }

  void ports() {
    for (const NodeId node : roster_.active()) {
      if (!analysis_.is_cleared(node, roster_.rails(node))) cover_node(node);
    }
  }

 private:
  bool try_to_add(const Path& path) {
    return path.rails != 0 && analysis_.is_supported(path) && !analysis_.is_masked(path, nullptr) &&
           round_.add(path);
  }

  void cover_hop(NodeId a, NodeId b) {
    const auto on_hop = [&](const Reading& reading) { return reading.path.touches(b); };
    if (a != b && analysis_.count_at(a, on_hop) == 0) try_to_add(pair_path(roster_, a, b));
  }

  void cover_node(NodeId node) {
    const bool rings_tell_nothing = analysis_.count_at(node, [](const Reading& reading) {
      return reading.path.shape == Shape::pair &&
             (reading.host_limited || reading.status == Status::unsupported);
    }) > 0;
    const bool one_at_a_time = analysis_.count_at(node, [](const Reading& reading) {
      return reading.path.shape == Shape::write && reading.host_limited;
    }) > 0;
    for (const int rail : each(roster_.rails(node))) {
      if (analysis_.is_cleared(node, only(rail))) continue;
      if (!rings_tell_nothing && cover_by_pair(node, rail)) continue;
      if (cover_by_writes(node, rail) && one_at_a_time) return;
    }
  }

  template <typename Filter>
  bool has_tries_left(NodeId node, int rail, Filter filter) const {
    return analysis_.count_at(node, [&](const Reading& reading) {
      return reading.stage == Stage::confirm && has(reading.path.rails, rail) &&
             filter(reading.path);
    }) < kMostTriesForAPort;
  }

  // Returns whether pairs are still the way to cover this port.
  bool cover_by_pair(NodeId node, int rail) {
    if (!has_tries_left(node, rail, [](const Path& path) { return path.shape == Shape::pair; }))
      return false;
    for (const NodeId partner : partners_for(analysis_, round_, node, only(rail), nullptr)) {
      if (try_to_add(pair_path(roster_, node, partner, only(rail)))) break;
    }
    return true;
  }

  bool cover_by_writes(NodeId node, int rail) {
    bool added = false;
    for (const bool sends : {true, false}) {
      const auto same_way = [&](const Path& path) {
        return path.shape == Shape::write && (path.a == node) == sends;
      };
      if (has((sends ? analysis_.cleared_tx : analysis_.cleared_rx)[node], rail) ||
          !has_tries_left(node, rail, same_way))
        continue;
      const auto write_with = [&](NodeId other) {
        return try_to_add(
            write_path(sends ? node : other, sends ? other : node, rail, Memory::host));
      };
      // Where every node needs it, writes round the ring serve all of them in one round.
      const NodeId next = roster_.neighbour(node, sends ? 1 : -1);
      if (!analysis_.is_masked(pair_path(roster_, node, next, only(rail)), nullptr)) {
        write_with(next);
        added = true;
      } else if (std::ranges::any_of(partners_for(analysis_, round_, node, only(rail), nullptr),
                                     write_with)) {
        added = true;
      }
    }
    return added;
  }

  const Analysis& analysis_;
  const Roster& roster_;
  RoundBuilder& round_;
};

}  // namespace

void cover_closing_hops(const Analysis& analysis, RoundBuilder& round) {
  Coverage(analysis, round).hops();
}

void cover_ports(const Analysis& analysis, RoundBuilder& round) {
  Coverage(analysis, round).ports();
}

}  // namespace culprit::search
