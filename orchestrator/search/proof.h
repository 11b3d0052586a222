#pragma once

#include "orchestrator/search/rulings.h"

namespace culprit::search {

// A ruling as a culprit, with the trials that convict it and those that rule out the rest, both
// cited and told in sentences.
Culprit describe(const Ruling& ruling, const Analysis& analysis);

}  // namespace culprit::search
