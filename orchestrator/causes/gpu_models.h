#pragma once

#include <string_view>

#include "common/units.h"

namespace culprit {

// What a GPU's name tells of its links. A PCIe card's tells nothing: bridges are optional.
struct GpuModel {
  int nvlinks = 0;              // that are up on a healthy baseboard
  Bandwidth ring_busbw;         // of a ring through NVSwitch
  bool unified_memory = false;  // its CPU reaches its memory, so PCIe distances matter less
};

GpuModel model_of(std::string_view name);

}  // namespace culprit
