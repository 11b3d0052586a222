#include "workers/inspect/rdma_ports.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <tuple>

#include "common/statistics.h"
#include "common/text.h"
#include "workers/inspect/netdev.h"

namespace culprit {
namespace {

std::string netdev_of(const SystemFiles& files, const ListedRdmaPort& port, long long number) {
  std::string name = files.text(port.folder + "/gid_attrs/ndevs/0");
  if (name.empty()) name = files.text(port.device + "/parent");  // Soft-RoCE
  if (!name.empty()) return name;
  for (const std::string& candidate : files.list(port.device + "/device/net")) {
    const auto from_zero = files.integer(port.device + "/device/net/" + candidate + "/dev_port");
    if (from_zero.value_or(0) == number - 1) return candidate;
  }
  return {};
}

ListedRdmaPort read_rdma_port(const SystemFiles& files, const std::string& device,
                              const std::string& number) {
  ListedRdmaPort port{.name = number == "1" ? device : device + ":" + number,
                      .device = "/sys/class/infiniband/" + device};
  port.folder = port.device + "/ports/" + number;
  port.link_layer = files.text(port.folder + "/link_layer");
  port.model = files.text(port.device + "/device/device");
  port.netdev = netdev_of(files, port, parse_integer(number).value_or(1));
  port.up = files.text(port.folder + "/state").find("ACTIVE") != std::string::npos;
  const bool software = files.exists(port.device + "/parent") || device.starts_with("rxe") ||
                        device.starts_with("siw");
  if (!software) port.pci = pci_device_at(files, port.device + "/device");
  if (software || !port.up) return port;

  const double gbits = std::atof(files.text(port.folder + "/rate").c_str());
  if (gbits > 0) port.rate = Bandwidth::from_gbits(gbits);
  // A bonded port reports one member's rate.
  if (!bond_members(files, port.netdev).empty()) {
    if (const auto sum = netdev_rate(files, port.netdev)) port.rate = sum;
  }
  return port;
}

// A virtual function shares the wire of its physical function, where that is listed too.
bool shares_a_listed_wire(const SystemFiles& files, const std::string& device) {
  return !files.list("/sys/class/infiniband/" + device + "/device/physfn/infiniband").empty();
}

using PortSort = std::pair<std::string, std::string>;

PortSort sort_of(const ListedRdmaPort& port) {
  return {port.link_layer, port.model};
}

// The sort of port that carries the most: the compute fabric is a node's widest.
PortSort main_sort(const std::vector<ListedRdmaPort>& ports) {
  std::map<PortSort, std::pair<double, int>> weights;
  for (const ListedRdmaPort& port : ports) {
    auto& [gbits, count] = weights[sort_of(port)];
    gbits += port.rate.value_or(Bandwidth()).gbits();
    ++count;
  }
  return std::max_element(weights.begin(), weights.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

// The ports that have the same nearest GPUs, by those GPUs.
using Neighbourhoods = std::map<std::vector<int>, std::vector<ListedRdmaPort*>>;

template <typename Nearness>
Neighbourhoods group_by_gpus(std::vector<ListedRdmaPort>& ports, const std::vector<PciDevice>& gpus,
                             Nearness nearness) {
  Neighbourhoods groups;
  for (ListedRdmaPort& port : ports) {
    std::vector<int> nearest;
    std::size_t best = 1;
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      const std::size_t score = nearness(port, gpus[gpu]);
      if (score > best) nearest.clear();
      if (score >= best) nearest.push_back(static_cast<int>(gpu));
      best = std::max(best, score);
    }
    if (!nearest.empty()) groups[nearest].push_back(&port);
  }
  return groups;
}

// A storage card may share a PCIe switch with a GPU and its NIC. It shows as a port more than the
// other GPUs have, and is the one that is least like the rest.
void drop_surplus(Neighbourhoods& groups, const PortSort& sort) {
  std::vector<double> ports_per_gpu;
  for (const auto& [gpus, ports] : groups) {
    const auto alike = std::count_if(ports.begin(), ports.end(), [&](const ListedRdmaPort* port) {
      return sort_of(*port) == sort;
    });
    ports_per_gpu.push_back(static_cast<double>(std::max<std::ptrdiff_t>(alike, 1)) / gpus.size());
  }
  const double usual = median(ports_per_gpu);
  for (auto& [gpus, ports] : groups) {
    const auto merit = [&](const ListedRdmaPort* port) {
      return std::tuple(sort_of(*port) == sort, port->up, port->rate);
    };
    std::stable_sort(
        ports.begin(), ports.end(),
        [&](const ListedRdmaPort* a, const ListedRdmaPort* b) { return merit(a) > merit(b); });
    const auto wanted = static_cast<std::size_t>(std::max(1L, std::lround(usual * gpus.size())));
    while (ports.size() > wanted && merit(ports.back()) != merit(ports.front())) ports.pop_back();
  }
}

void assign_gpus(std::vector<ListedRdmaPort>& ports, const std::vector<PciDevice>& gpus) {
  if (ports.empty() || gpus.empty()) return;
  const PortSort sort = main_sort(ports);
  Neighbourhoods groups =
      group_by_gpus(ports, gpus, [](const ListedRdmaPort& port, const auto& gpu) {
        return port.pci ? shared_bridges(*port.pci, gpu) : 0;
      });
  const bool main_sort_is_near = std::any_of(groups.begin(), groups.end(), [&](const auto& group) {
    return std::any_of(group.second.begin(), group.second.end(),
                       [&](const ListedRdmaPort* port) { return sort_of(*port) == sort; });
  });
  if (main_sort_is_near) {
    drop_surplus(groups, sort);
  } else {
    // Virtual machines, and servers without PCIe switches: only the NUMA node is left to go by.
    groups =
        group_by_gpus(ports, gpus, [&](const ListedRdmaPort& port, const auto& gpu) -> std::size_t {
          if (sort_of(port) != sort) return 0;
          return port.pci && port.pci->numa_node == gpu.numa_node ? 2 : 1;
        });
  }
  for (auto& [nearest, members] : groups) {
    std::stable_sort(members.begin(), members.end(),
                     [](const ListedRdmaPort* a, const ListedRdmaPort* b) {
                       return (a->pci ? a->pci->address : "") < (b->pci ? b->pci->address : "");
                     });
    for (std::size_t i = 0; i < members.size(); ++i) {
      members[i]->gpu = nearest[i * nearest.size() / members.size()];
    }
  }
}

}  // namespace

std::vector<ListedRdmaPort> find_rdma_ports(const SystemFiles& files,
                                            const std::vector<PciDevice>& gpus) {
  std::vector<ListedRdmaPort> ports;
  for (const std::string& device : files.list("/sys/class/infiniband")) {
    if (shares_a_listed_wire(files, device)) continue;
    for (const std::string& number : files.list("/sys/class/infiniband/" + device + "/ports")) {
      ports.push_back(read_rdma_port(files, device, number));
    }
  }
  assign_gpus(ports, gpus);
  return ports;
}

}  // namespace culprit
