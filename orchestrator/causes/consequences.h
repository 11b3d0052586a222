#pragma once

#include <string>
#include <vector>

#include "common/finding.h"

namespace culprit {

// Sets `caused_by` where one finding explains another, so that a report can lead with the root.
void link_consequences(std::vector<Finding>& findings);

// Whether a finding is about this node, alone or with others.
bool concerns(const Finding& finding, const std::string& node);

}  // namespace culprit
