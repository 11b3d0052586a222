#pragma once

#include <optional>

#include "orchestrator/search/diagnosis.h"
#include "orchestrator/search/observations.h"

namespace culprit {

// The search is these two pure functions. docs/search.md explains the method.

// The next round to run, or nothing when the search is over.
std::optional<Round> plan(const Observations& observations);

// The verdict so far. It may be asked at any time.
Diagnosis judge(const Observations& observations);

}  // namespace culprit
