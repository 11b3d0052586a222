#pragma once

#include "orchestrator/cli/flags.h"
#include "orchestrator/run/options.h"

namespace culprit {

// The flags that commands share. Each target must outlive `flags`.

void declare_job_flags(Flags& flags, JobOptions& options);  // any command that uses run_job
void declare_nic_flags(Flags& flags, NicChoice& choice);
void declare_search_flags(Flags& flags, SearchSettings& settings);
void declare_run_flags(Flags& flags, RunOptions& options);  // all the above, and the rest of run's

// Reads --config, if it was given, and checks the flags against each other. Throws BadInput.
void complete_run_flags(Flags& flags, RunOptions& options);

Bandwidth parse_busbw(const std::string& text);  // in GB/s
Seconds parse_seconds(const std::string& text);  // 30, 0.5, 90s, 10m, 1h
PortRange parse_port_range(const std::string& text);

}  // namespace culprit
