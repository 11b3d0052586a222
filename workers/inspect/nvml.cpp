#include "workers/inspect/nvml.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "common/errors.h"
#include "common/shared_library.h"
#include "common/text.h"
#include "workers/inspect/nvml_abi.h"

namespace culprit {
namespace {

class Nvml {
 public:
  explicit Nvml(const std::string& name) : library_(name, "It comes with the NVIDIA driver.") {}

  // A function that this driver lacks answers as an unsupported one does.
  template <typename... Arguments>
  int call(const char* symbol, Arguments... arguments) const {
    int (*function)(Arguments...) = nullptr;
    return library_.find(function, symbol) ? function(arguments...) : nvml::kNotSupported;
  }

  template <typename Value = unsigned, typename... Arguments>
  std::optional<Value> get(const char* symbol, Arguments... arguments) const {
    Value value{};
    if (call(symbol, arguments..., &value) != nvml::kSuccess) return {};
    return value;
  }

  template <typename... Arguments>
  std::string text(const char* symbol, Arguments... arguments) const {
    constexpr unsigned kLongest = 96;
    std::array<char, kLongest + 1> buffer{};
    if (call(symbol, arguments..., buffer.data(), kLongest) != nvml::kSuccess) return {};
    return printable(buffer.data());
  }

 private:
  SharedLibrary library_;
};

std::optional<PcieLink> nvml_link(const Nvml& api, nvml::Device device, const char* generation,
                                  const char* width) {
  const PcieLink link{
      gigatransfers_of_generation(static_cast<int>(api.get(generation, device).value_or(0))),
      static_cast<int>(api.get(width, device).value_or(0))};
  if (link.gigatransfers == 0 || link.width == 0) return {};
  return link;
}

void read_clocks(const Nvml& api, nvml::Device device, GpuEvidence& gpu) {
  using Mask = unsigned long long;
  gpu.clock_reasons = api.get<Mask>("nvmlDeviceGetCurrentClocksEventReasons", device);
  if (!gpu.clock_reasons) {
    gpu.clock_reasons = api.get<Mask>("nvmlDeviceGetCurrentClocksThrottleReasons", device);
  }
  const auto use = api.get<nvml::Utilization>("nvmlDeviceGetUtilizationRates", device);
  gpu.loaded = use && use->gpu >= kLoadedPercent &&
               (gpu.clock_reasons.value_or(0) & clock_reason::kIdle) == 0;
  gpu.clock_mhz = api.get("nvmlDeviceGetClockInfo", device, nvml::kSmClock);
  gpu.max_clock_mhz = api.get("nvmlDeviceGetMaxClockInfo", device, nvml::kSmClock);
  gpu.celsius = api.get("nvmlDeviceGetTemperature", device, nvml::kCoreSensor);
  if (const auto milliwatts = api.get("nvmlDeviceGetEnforcedPowerLimit", device)) {
    gpu.power_limit_watts = *milliwatts / 1000;
  }
  gpu.link = nvml_link(api, device, "nvmlDeviceGetCurrPcieLinkGeneration",
                       "nvmlDeviceGetCurrPcieLinkWidth");
  gpu.best_link =
      nvml_link(api, device, "nvmlDeviceGetMaxPcieLinkGeneration", "nvmlDeviceGetMaxPcieLinkWidth");
}

void read_nvlinks(const Nvml& api, nvml::Device device, GpuEvidence& gpu) {
  for (unsigned link = 0; link < nvml::kMostNvLinks; ++link) {
    const auto active = api.get("nvmlDeviceGetNvLinkState", device, link);
    if (!active) continue;
    gpu.nvlinks_up = gpu.nvlinks_up.value_or(0) + (*active != 0 ? 1 : 0);
    gpu.nvlinks_down += *active != 0 ? 0 : 1;
  }
  // NVML's own numbering of NVLink versions differs between drivers. Pascal (6) had the first.
  int major = 0;
  int minor = 0;
  if (gpu.nvlinks_up.value_or(0) > 0 &&
      api.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor) == nvml::kSuccess) {
    gpu.nvlink_generation = std::clamp(major - 5, 1, 5);
  }
  const auto fabric = api.get<nvml::FabricInfo>("nvmlDeviceGetGpuFabricInfo", device);
  if (fabric && fabric->state != nvml::kNoFabric) {
    gpu.fabric_ready = fabric->state == nvml::kFabricCompleted && fabric->status == nvml::kSuccess;
  }
}

std::string memory_fault_of(const Nvml& api, nvml::Device device) {
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  api.call("nvmlDeviceGetRemappedRows", device, &corrected, &uncorrected, &pending, &failed);
  if (failed != 0) return "a failed row remapping";
  const auto errors = api.get<unsigned long long>("nvmlDeviceGetTotalEccErrors", device,
                                                  nvml::kUncorrected, nvml::kSinceDriverLoad);
  return errors.value_or(0) > 0 ? count_of(errors.value_or(0), "uncorrectable ECC error") : "";
}

GpuEvidence read_gpu(const Nvml& api, nvml::Device device) {
  GpuEvidence gpu{.where = "NVML",
                  .uuid = api.text("nvmlDeviceGetUUID", device),
                  .model = api.text("nvmlDeviceGetName", device),
                  .memory_fault = memory_fault_of(api, device)};
  if (const auto pci = api.get<nvml::PciInfo>("nvmlDeviceGetPciInfo_v3", device)) {
    gpu.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci->domain, pci->bus, pci->device);
  }
  // With no room for the list, the call only counts.
  for (const char* symbol :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses"}) {
    unsigned count = 0;
    if (api.call(symbol, device, &count, static_cast<void*>(nullptr)) == nvml::kInsufficientSize) {
      gpu.processes = static_cast<int>(std::max(count, 1U));
      break;
    }
  }
  unsigned mig = 0;
  unsigned pending = 0;
  if (api.call("nvmlDeviceGetMigMode", device, &mig, &pending) == nvml::kSuccess) {
    gpu.mig = mig != 0;
  }
  read_clocks(api, device, gpu);
  read_nvlinks(api, device, gpu);
  return gpu;
}

// NVML counts its starts and is never shut down here: starting it afresh can take seconds.
GpuSurvey ask_nvml(const std::string& library) {
  GpuSurvey survey;
  const Nvml api(library);
  const int started = api.call("nvmlInit_v2");
  if (started == nvml::kVersionMismatch) {
    survey.trouble = "the NVML library does not match the loaded driver";
    survey.events.push_back(
        {.kind = EventKind::version_clash, .text = survey.trouble, .where = "NVML"});
  } else if (started != nvml::kSuccess) {
    survey.trouble = started == nvml::kNoDriver ? "the NVIDIA driver is not loaded"
                                                : fmt::format("nvmlInit failed with {}", started);
  }
  if (!survey.trouble.empty()) return survey;

  survey.driver_version = api.text("nvmlSystemGetDriverVersion");
  const unsigned count = api.get("nvmlDeviceGetCount_v2").value_or(0);
  for (unsigned i = 0; i < count; ++i) {
    nvml::Device device = nullptr;
    const int status = api.call("nvmlDeviceGetHandleByIndex_v2", i, &device);
    if (status == nvml::kSuccess) survey.gpus.push_back(read_gpu(api, device));
    if (status != nvml::kGpuLost) continue;
    survey.events.push_back({.kind = EventKind::gpu_lost,
                             .device = fmt::format("GPU {}", i),
                             .text = "NVML says that the GPU is lost",
                             .where = "NVML"});
  }
  std::stable_sort(survey.gpus.begin(), survey.gpus.end(),
                   [](const auto& a, const auto& b) { return a.pci_address < b.pci_address; });
  for (std::size_t i = 0; i < survey.gpus.size(); ++i) survey.gpus[i].index = i;
  return survey;
}

}  // namespace

GpuSurvey survey_gpus(const std::string& library) {
  // Without persistence mode, the driver takes a second or two for each GPU.
  constexpr std::chrono::seconds kPatience{30};
  static std::atomic<bool> hung = false;
  if (!hung) {
    std::packaged_task<GpuSurvey()> task([library] { return ask_nvml(library); });
    auto answer = task.get_future();
    std::thread asking(std::move(task));
    if (answer.wait_for(kPatience) == std::future_status::ready) {
      asking.join();
      try {
        return answer.get();
      } catch (const Error& error) {
        return {.trouble = error.what()};
      }
    }
    asking.detach();
    hung = true;
  }
  const std::string trouble = fmt::format("NVML gave no answer in {} s", kPatience.count());
  return {.events = {{.kind = EventKind::gpu_lost, .text = trouble, .where = "NVML"}},
          .trouble = trouble};
}

}  // namespace culprit
