#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/units.h"
#include "workers/inspect/pci.h"
#include "workers/inspect/system_files.h"

namespace culprit {

struct ListedRdmaPort {
  std::string name;    // mlx5_3, or mlx5_3:2 for a second port
  std::string device;  // its device's folder in sysfs
  std::string folder;  // its own
  std::string link_layer;
  std::string model;  // the PCI device id
  std::string netdev;
  bool up = false;
  std::optional<Bandwidth> rate;  // none if it is down or virtual
  std::optional<PciDevice> pci;
  std::optional<int> gpu;  // the one that it serves, as an index into the list given
};

// Every RDMA port of the node, in natural order, each with the GPU that it serves.
std::vector<ListedRdmaPort> find_rdma_ports(const SystemFiles& files,
                                            const std::vector<PciDevice>& gpus);

}  // namespace culprit
