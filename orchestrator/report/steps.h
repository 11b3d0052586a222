#pragma once

#include <string>
#include <vector>

#include "orchestrator/report/report.h"

namespace culprit {

// What to do about a culprit, in order. A step is a sentence, or a command that is safe to paste.
std::vector<std::string> next_steps(const Report& report, const Culprit& culprit);

// What to do about the run as a whole: resume it, or restart the job without the culprits.
std::vector<std::string> closing_steps(const Report& report);

// The scontrol call that drains the culprit's node, with the evidence as its reason. It is empty
// if draining would not help, or if Slurm would read the node's name as that of other nodes.
std::vector<std::string> drain_command(const Report& report, const Culprit& culprit);

}  // namespace culprit
