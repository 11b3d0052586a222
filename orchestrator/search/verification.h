#pragma once

#include <optional>
#include <vector>

#include "orchestrator/search/halving.h"
#include "orchestrator/search/rulings.h"

namespace culprit::search {

// What became of the sweep without the culprits.
enum class Ending {
  unfinished,
  not_run,  // too few nodes are left, or all of them share a fault
  fine,
  unjudged,
  congested,   // its samples swing
  scattered,   // it is fine in another order
  under_load,  // its hops are slow together, and fine a few at a time
  size_bound,  // it is slow from some size up
  wrong,       // its sums differ, and no part is to blame
  unexplained,
};

struct Verification {
  std::optional<Round> next;
  Ending ending = Ending::unfinished;
  Group ring;                       // the nodes that are left, in hostfile order
  std::optional<Group> mended;      // the same, in an order in which they are fine
  std::optional<Group> slow_whole;  // the smallest slow ring
  std::vector<GroupFault> faults;
};

// Sweeps what is left without the culprits. If that is still slow, the search is not over.
Verification verify(const Analysis& analysis, const RingLog& log,
                    const std::vector<Ruling>& rulings);

}  // namespace culprit::search
