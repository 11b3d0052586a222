#pragma once

#include <vector>

#include "orchestrator/fleet/review.h"

namespace culprit::fleet {

// The parts whose last readings all lie below both their peers and their own past, by more than
// readings scatter. The largest fall comes first.
std::vector<Decline> declining_parts(const History& history);

}  // namespace culprit::fleet
