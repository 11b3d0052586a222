#pragma once

#include <string>
#include <vector>

#include "common/evidence.h"

namespace culprit {

// What NVML says of this node's GPUs at one moment.
struct GpuSurvey {
  // In PCI order, whatever CUDA_VISIBLE_DEVICES says. With `processes` above 0, a job is using one.
  std::vector<GpuEvidence> gpus;
  std::string driver_version;
  std::vector<Event> events;  // a lost GPU, or a library that does not match the driver
  std::string trouble;        // why NVML gave no answer; empty if it did
};

constexpr const char* kNvmlLibrary = "libnvidia-ml.so.1";

// Never throws, and returns in bounded time even if the driver hangs. It makes no CUDA context.
GpuSurvey survey_gpus(const std::string& library = kNvmlLibrary);

}  // namespace culprit
