#pragma once

#include "orchestrator/search/verification.h"

namespace culprit::search {

// Fills in a diagnosis's numbers: busbw, curve, readings and outcomes.
void add_figures(Diagnosis& diagnosis, const Analysis& analysis);

// What was not measured, or was measured against less than both references.
std::vector<std::string> what_was_not_checked(const Analysis& analysis);

}  // namespace culprit::search
