#pragma once

#include <string>
#include <vector>

#include "common/trial.h"

namespace culprit {

// For every probe on a GPU. NCCL's log then goes to standard output, which the agent collects.
Environment nccl_logging();

// Makes NCCL run a plain ring over exactly these NICs, so that their rate is its rate. NCCL reads
// most of this once in a process. The values are explicit, because nccl.conf refills an unset one.
Environment nccl_forced_ring(const std::vector<std::string>& nics, Transport transport);

// On the node: has a forced ring set up over `interface`, unless the job names one of its own.
Environment with_control_interface(Environment env, const std::string& interface);

}  // namespace culprit
