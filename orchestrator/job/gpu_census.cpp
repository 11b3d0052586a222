#include "orchestrator/job/gpu_census.h"

#include <algorithm>

#include "common/errors.h"

namespace culprit {

void take_gpu_stock(Job& /*job*/, const CensusOptions& options,
                    const std::vector<std::vector<Gpu>>& on_bus, Census& /*census*/) {
  const bool has_gpus = !std::ranges::all_of(on_bus, &std::vector<Gpu>::empty);
  if (options.backend == BackendChoice::host) return;
  if (options.backend == BackendChoice::automatic && !has_gpus) return;
  throw CannotRun("this build of culprit has no GPU path. Use --backend host");
}

}  // namespace culprit
