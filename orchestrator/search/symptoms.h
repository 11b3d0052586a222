#pragma once

#include <vector>

#include "orchestrator/search/verification.h"

namespace culprit::search {

// The findings that follow from measurements alone.

// Those that give a convicted part its cause. The cause is set on the culprit.
std::vector<Finding> findings_on(Culprit& culprit, const Ruling& ruling, const Analysis& analysis);

// Low busbw with no part at fault.
std::optional<Finding> finding_on_sweep(const Verification& verification, const RingLog& log,
                                        const Analysis& analysis);

// Nodes that have fewer NICs than their kind.
std::vector<Finding> findings_on_missing_ports(const Analysis& analysis);

// What --stress-spine showed.
std::optional<Finding> finding_on_spine(const Analysis& analysis);

}  // namespace culprit::search
