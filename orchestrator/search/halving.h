#pragma once

#include <optional>
#include <vector>

#include "orchestrator/search/analysis.h"
#include "orchestrator/search/ring_log.h"

namespace culprit::search {

// A node that slows rings of some size, and no smaller ones.
struct GroupFault {
  NodeId node = 0;
  Group slow;  // a ring with it
  Group fine;  // the same ring, with another node in its place
};

// Splits slow rings into halves and then pairs, all disjoint groups at once. It keeps no state:
// each call walks down from the top, through what was measured, to what is still to be.
class Halving {
 public:
  // An impatient one leaves a slow pair to the follow-up, where a patient one repeats it.
  Halving(const Analysis& analysis, const RingLog& log, bool patient);

  void measure(const Group& group);
  // Measures the group, and looks inside if it is slow.
  void look_at(const Group& group);
  // Looks at its parts, whether or not it is slow.
  void split(const Group& group);
  // For slow rings whose parts are all fine: keeps the size, and swaps suspects for healthy nodes.
  std::optional<GroupFault> pad();

  std::optional<Round> finish() { return round_.finish(); }
  // The smallest slow ring whose halves, and the hops between them, are fine.
  const std::optional<Group>& slow_whole() const { return slow_whole_; }

 private:
  bool look_at_all(const std::vector<Group>& parts, const Group& whole);
  std::optional<GroupFault> confirm(NodeId node, const std::vector<NodeId>& spares);

  const Roster& roster_;
  const RingLog& log_;
  bool patient_;
  RoundBuilder round_;
  std::vector<Group> fine_;
  std::optional<Group> slow_whole_;
};

}  // namespace culprit::search
