#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/finding.h"
#include "common/json.h"

namespace culprit {

// The parts of a report that `check` and `explain` share with `run`.

// Errors first. Each root cause is followed by its consequences.
std::vector<Finding> in_reading_order(std::vector<Finding> findings);

bool has_error(const std::vector<Finding>& findings);

// A paragraph for each root cause, with its consequences folded under it, and a blank line after.
std::string findings_text(const std::vector<Finding>& findings);
// A list, in reading order.
Json findings_json(const std::vector<Finding>& findings);

// "Label     text", wrapped under itself, printable, and ending in a newline.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace culprit
