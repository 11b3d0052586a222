// Stands in for libnvidia-ml.so.1: healthy H100s at 0000:19:00.0, 0000:29:00.0 and so on.
//
//   STAND_IN_GPUS=8                  how many
//   STAND_IN_GPU_MODEL=NAME
//   STAND_IN_NVML=reasons:3=0x40,..  KEY:GPU=VALUE for one GPU, or KEY=VALUE for all. The keys are
//                                    those given to planted() below.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

#include "workers/inspect/nvml_abi.h"

namespace culprit::nvml {

struct DeviceRecord {};

namespace {

std::array<DeviceRecord, 16> devices;

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

unsigned index_of(Device device) {
  return device - devices.data();
}

unsigned planted(const std::string& key, Device device, unsigned healthy) {
  const std::string all = "," + variable("STAND_IN_NVML", "");
  for (const std::string& item :
       {"," + key + ":" + std::to_string(index_of(device)) + "=", "," + key + "="}) {
    const auto at = all.find(item);
    if (at != std::string::npos) return std::strtoul(&all[at + item.size()], nullptr, 0);
  }
  return healthy;
}

template <typename Value>
int answer(Value* target, unsigned value) {
  *target = value;
  return kSuccess;
}

int answer_text(char* target, unsigned size, const std::string& text) {
  std::snprintf(target, size, "%s", text.c_str());
  return kSuccess;
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  return planted("init", devices.data(), kSuccess);
}
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return answer_text(text, size, std::to_string(planted("driver", devices.data(), 550)) + ".90.07");
}
int nvmlDeviceGetCount_v2(unsigned* count) {
  return answer(count, std::stoi(variable("STAND_IN_GPUS", "8")));
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  if (index >= devices.size()) return kInvalidArgument;
  *device = &devices.at(index);
  return planted("lost", *device, 0) != 0 ? kGpuLost : kSuccess;
}
int nvmlDeviceGetName(Device /*device*/, char* text, unsigned size) {
  return answer_text(text, size, variable("STAND_IN_GPU_MODEL", "NVIDIA H100 80GB HBM3"));
}
int nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  std::snprintf(text, size, "GPU-%08x-0000-0000-0000-%012x",
                static_cast<unsigned>(std::hash<std::string>()(host.data())), index_of(device));
  return kSuccess;
}
int nvmlDeviceGetPciInfo_v3(Device device, PciInfo* info) {
  *info = {.bus = (0x19 + 0x10 * index_of(device)) % 0x100};
  std::snprintf(info->bus_id.data(), info->bus_id.size(), "00000000:%02X:00.0", info->bus);
  return kSuccess;
}
int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, void* /*list*/) {
  *count = planted("processes", device, 0);
  return *count > 0 ? kInsufficientSize : kSuccess;
}
int nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  *minor = 0;
  return answer(major, planted("major", device, 9));
}
int nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *pending = 0;
  return answer(current, planted("mig", device, 0));
}
int nvmlDeviceGetUtilizationRates(Device device, Utilization* use) {
  return answer(&use->gpu, planted("load", device, 0));
}
int nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* reasons) {
  return answer(reasons, planted("reasons", device, planted("load", device, 0) > 0 ? 0 : 1));
}
int nvmlDeviceGetClockInfo(Device device, unsigned /*clock*/, unsigned* mhz) {
  return answer(mhz, planted("mhz", device, planted("load", device, 0) > 0 ? 1980 : 345));
}
int nvmlDeviceGetMaxClockInfo(Device /*device*/, unsigned /*clock*/, unsigned* mhz) {
  return answer(mhz, 1980);
}
int nvmlDeviceGetTemperature(Device device, unsigned /*sensor*/, unsigned* celsius) {
  return answer(celsius, planted("celsius", device, 35));
}
int nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* milliwatts) {
  return answer(milliwatts, planted("watts", device, 700) * 1000);
}
int nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return answer(generation, planted("generation", device, planted("load", device, 0) > 0 ? 5 : 1));
}
int nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* width) {
  return answer(width, planted("width", device, 16));
}
int nvmlDeviceGetMaxPcieLinkGeneration(Device /*device*/, unsigned* generation) {
  return answer(generation, 5);
}
int nvmlDeviceGetMaxPcieLinkWidth(Device /*device*/, unsigned* width) {
  return answer(width, 16);
}
int nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* active) {
  return answer(active, link < planted("nvlinks", device, kMostNvLinks) ? 1 : 0);
}
int nvmlDeviceGetGpuFabricInfo(Device device, FabricInfo* info) {
  *info = {};
  return answer(&info->state, planted("fabric", device, kFabricCompleted));
}
int nvmlDeviceGetTotalEccErrors(Device device, unsigned /*type*/, unsigned /*since*/,
                                unsigned long long* count) {
  return answer(count, planted("ecc", device, 0));
}

}  // extern "C"

}  // namespace culprit::nvml
