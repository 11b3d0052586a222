#pragma once

#include <vector>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// The nodes to test `node` against on these rails, best first: under no suspicion, cleared, free
// in this round, near enough to share its leaf, and not its neighbour in the ring, since that hop
// could be at fault itself. `besides` is the case being tested, if any.
std::vector<NodeId> partners_for(const Analysis& analysis, const RoundBuilder& round, NodeId node,
                                 RailSet rails, const Case* besides);

}  // namespace culprit::search
