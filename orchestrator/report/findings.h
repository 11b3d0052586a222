#pragma once

#include <string>
#include <vector>

#include "common/finding.h"
#include "common/json.h"
#include "orchestrator/report/layout.h"
#include "orchestrator/search/diagnosis.h"

namespace culprit {

// The parts of a report that `check` and `explain` share with `run`.

// Errors first. Each root cause is followed by its consequences.
std::vector<Finding> in_reading_order(std::vector<Finding> findings);

// "n07, mlx5_3", "n[01-64]", or nothing.
std::string place_of(const Finding& finding);

std::string verdict_line(Verdict verdict, const std::string& headline);

bool has_error(const std::vector<Finding>& findings);

// A paragraph for each root cause, with its consequences folded under it, and a blank line after.
std::string findings_text(const std::vector<Finding>& findings);
// A list, in reading order.
Json findings_json(const std::vector<Finding>& findings);

}  // namespace culprit
