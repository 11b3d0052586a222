#pragma once

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// Adds trials for the ports and hops that nothing has yet vouched for: those whose partners were
// at fault or were lost, and those that only a ring limited by its host has crossed.
void add_coverage(const Analysis& analysis, RoundBuilder& round);

}  // namespace culprit::search
