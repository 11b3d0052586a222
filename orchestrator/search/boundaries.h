#pragma once

#include <deque>

#include "orchestrator/search/readings.h"
#include "orchestrator/search/suspect.h"

namespace culprit::search {

// The groups of nodes that may share an uplink. Suspects point into this, so it only grows.
class Boundaries {
 public:
  // Adds the topology's leaves, and the groups that slow hops cut off from the other nodes.
  void find(const Readings& readings, const Roster& roster);
  std::span<const Boundary* const> around(NodeId node) const { return around_[node]; }

 private:
  void add(Boundary boundary);
  void add_islands(const std::vector<std::vector<NodeId>>& islands, int rail,
                   const Readings& readings, const Roster& roster);

  std::deque<Boundary> all_;
  std::vector<std::vector<Boundary*>> around_;
};

}  // namespace culprit::search
