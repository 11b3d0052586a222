#pragma once

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// Adds the hop that pairs leave over in a ring with an odd number of nodes.
void cover_closing_hops(const Analysis& analysis, RoundBuilder& round);

// Adds trials for the ports that nothing has yet vouched for: those whose partners were
// at fault or were lost, and those that only a ring limited by its host has crossed.
void cover_ports(const Analysis& analysis, RoundBuilder& round);

}  // namespace culprit::search
