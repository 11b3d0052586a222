#pragma once

#include <vector>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// The trials that could bear on a case, the plainest first. None is one that another case could
// spoil, that the backend refuses, or that has twice been run without telling anything.
std::vector<Path> path_pool(const Analysis& analysis, const Case& open, const RoundBuilder& round);

}  // namespace culprit::search
