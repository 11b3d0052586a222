#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/pcie.h"
#include "workers/inspect/system_files.h"

namespace culprit {

struct PciDevice {
  std::string address;               // 0000:1b:00.0
  std::string folder;                // in sysfs, with links followed
  std::vector<std::string> bridges;  // their folders, from the root port down
  std::optional<int> numa_node;
};

// The PCI device at a sysfs path, or the one that it hangs from. None for a virtual device.
std::optional<PciDevice> pci_device_at(const SystemFiles& files, const std::string& path);

// NVIDIA's GPUs, in PCI order.
std::vector<PciDevice> find_gpus(const SystemFiles& files);

// How many bridges two devices share. More is nearer; with none, traffic crosses the CPU.
std::size_t shared_bridges(const PciDevice& a, const PciDevice& b);

// `which` is "current" or "max".
std::optional<PcieLink> read_pcie_link(const SystemFiles& files, const std::string& folder,
                                       const std::string& which);

// What the device's link carries at best: the lesser of what its two ends can do.
std::optional<Bandwidth> slot_limit(const SystemFiles& files, const PciDevice& device);

}  // namespace culprit
