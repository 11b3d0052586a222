#pragma once

#include <optional>
#include <vector>

#include "common/inventory.h"

namespace culprit {

// The busbw of a ring among a node's GPUs, from configs/nvlink.yaml. Nothing for unknown hardware.
std::optional<Bandwidth> inside_busbw_of(const std::vector<Gpu>& gpus);

}  // namespace culprit
