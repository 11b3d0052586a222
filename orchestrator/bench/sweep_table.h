#pragma once

#include <string>

#include "orchestrator/bench/sweep.h"

namespace culprit {

// nccl-tests' table, column for column, so that its parsers read ours.
std::string sweep_heading(const SweepOptions& options, const Sweep& sweep);
std::string sweep_line(const SweepRow& row);
std::string sweep_footer(const SweepOptions& options, const Sweep& sweep);

std::string sweep_json(const SweepOptions& options, const Sweep& sweep);

}  // namespace culprit
