// The PCIe path above each NIC and GPU: its slowest link, ACS, and how far apart they are.

#include <algorithm>

#include "workers/inspect/inspection.h"
#include "workers/inspect/pci.h"

namespace culprit {
namespace {

// Unknown without root, for whom the file ends after 64 bytes.
std::optional<bool> redirects_peer_traffic(const std::string& config) {
  constexpr std::size_t kFirstExtendedCapability = 0x100;
  constexpr unsigned kAcsId = 0x000D;
  constexpr unsigned kRedirections = 0x4 | 0x8;  // of requests, and of completions
  constexpr int kMostCapabilities = 1024;
  if (config.size() < kFirstExtendedCapability) return {};
  const auto word = [&](std::size_t at) {
    return static_cast<unsigned char>(config[at]) +
           256U * static_cast<unsigned char>(config[at + 1]);
  };
  std::size_t at = kFirstExtendedCapability;
  for (int i = 0;
       i < kMostCapabilities && at >= kFirstExtendedCapability && at + 8 <= config.size(); ++i) {
    if (word(at) == kAcsId) return (word(at + 6) & kRedirections) != 0;
    at = word(at + 2) >> 4U & ~3U;
  }
  return false;
}

std::string address_in(const std::string& folder) {
  return folder.substr(folder.rfind('/') + 1);
}

// A link has two ends, and can do what the lesser can. The ends alternate up the path: a device
// and its slot, then a switch's upstream port and its slot. Links inside a switch are not real.
PciEvidence slowest_link_above(const SystemFiles& files, const PciDevice& device) {
  PciEvidence slowest{.address = device.address, .where = device.folder};
  std::vector<std::string> path = device.bridges;
  path.push_back(device.folder);
  for (auto lower = std::ssize(path) - 1; lower >= 0; lower -= 2) {
    const auto current = read_pcie_link(files, path[lower], "current");
    auto best = read_pcie_link(files, path[lower], "max");
    if (!current || !best) continue;
    if (slowest.current && current->payload_rate() >= slowest.current->payload_rate()) continue;
    if (const auto slot =
            lower > 0 ? read_pcie_link(files, path[lower - 1], "max") : std::nullopt) {
      best = PcieLink{std::min(best->gigatransfers, slot->gigatransfers),
                      std::min(best->width, slot->width)};
    }
    // GPUDirect turns at the switch, so a link above it that is narrow by design is no limit.
    if (slowest.current && current->payload_rate() >= best->payload_rate()) continue;
    slowest = {
        .address = address_in(path[lower]), .where = path[lower], .current = current, .best = best};
  }
  return slowest;
}

Distance distance_between(const PciDevice& a, const PciDevice& b) {
  const std::size_t shared = shared_bridges(a, b);
  if (shared == 0) return a.numa_node == b.numa_node ? Distance::node : Distance::sys;
  if (shared == 1) return Distance::phb;
  return std::max(a.bridges.size(), b.bridges.size()) <= shared + 1 ? Distance::pix : Distance::pxb;
}

// Only the bridges at which traffic between a GPU and its NIC turns matter.
void inspect_acs(const SystemFiles& files, const PciDevice& nic, const PciDevice& gpu,
                 NodeEvidence& node) {
  const std::size_t shared = shared_bridges(nic, gpu);
  if (shared < 2) return;
  for (const PciDevice* end : {&nic, &gpu}) {
    for (std::size_t i = shared; i < end->bridges.size(); ++i) {
      const std::string& folder = end->bridges[i];
      if (std::ranges::count(node.pci, folder, &PciEvidence::where) > 0) continue;
      node.pci.push_back(
          {.address = address_in(folder),
           .where = folder,
           .kind = PciKind::bridge,
           .acs_redirects = redirects_peer_traffic(files.bytes(folder + "/config").value_or(""))});
    }
  }
}

}  // namespace

void inspect_pci_paths(const SystemFiles& files, NodeEvidence& node) {
  const std::vector<PciDevice> gpus = find_gpus(files);
  for (PortEvidence& port : node.ports) {
    if (port.pci_address.empty()) continue;
    const auto nic =
        pci_device_at(files, port.rdma ? port.where + "/../../device" : port.where + "/device");
    if (!nic) continue;
    PciEvidence& link = node.pci.emplace_back(slowest_link_above(files, *nic));
    link.kind = PciKind::nic;
    link.serves = port.name;
    if (!port.rdma) continue;
    for (int gpu = 0; gpu < std::ssize(gpus); ++gpu)
      port.distance[gpu] = distance_between(*nic, gpus[gpu]);
    if (port.gpu) inspect_acs(files, *nic, gpus.at(*port.gpu), node);
  }
  const auto is_hidden = [](const PciEvidence& device) {
    return device.kind == PciKind::bridge && !device.acs_redirects;
  };
  if (std::ranges::any_of(node.pci, is_hidden)) node.unreadable.emplace_back("ACS (needs root)");
}

}  // namespace culprit
