#pragma once

#include "orchestrator/search/verification.h"

namespace culprit::search {

// The next round between the screening and the verification.
std::optional<Round> next_narrowing(const Analysis& analysis, const RingLog& log);

bool is_out_of_rounds(const Observations& observations);

}  // namespace culprit::search
