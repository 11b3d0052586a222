#pragma once

#include <vector>

#include "orchestrator/job/census.h"
#include "workers/gpu/gpu_stock.h"

namespace culprit {

// Chooses the backend. For NCCL it fills in each node's GPUs and Seat::gpu_agents. `on_bus` has
// the GPUs that each member's PCI bus shows.
void take_gpu_stock(Job& job, const CensusOptions& options,
                    const std::vector<std::vector<Gpu>>& on_bus, Census& census);

// What one node's ranks said.
struct GpuAnswers {
  std::vector<Gpu> on_bus;
  std::vector<std::pair<int, GpuStock>> by_rank;  // empty for a node that is lost
  std::optional<std::size_t> allotted;  // how many CUDA_VISIBLE_DEVICES lists, if it is set
};

// The part of the above that asks nothing. Throws CannotRun if no node can run NCCL.
void enter_gpus(const std::vector<GpuAnswers>& answers, const CensusOptions& options,
                Census& census);

}  // namespace culprit
