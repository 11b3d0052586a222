#pragma once

#include <vector>

#include "orchestrator/job/census.h"

namespace culprit {

// Chooses the backend. For NCCL it fills in each node's GPUs and Seat::gpu_agents. `on_bus` has
// the GPUs that each member's PCI bus shows.
void take_gpu_stock(Job& job, const CensusOptions& options,
                    const std::vector<std::vector<Gpu>>& on_bus, Census& census);

}  // namespace culprit
