#pragma once

#include <optional>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// The next round that confirms or clears the suspects. Nothing when every case is settled, or
// more rounds are not going to settle it.
std::optional<Round> next_follow_up(const Analysis& analysis);

}  // namespace culprit::search
