// Each port's state, addresses and counters.

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "workers/inspect/inspection.h"
#include "workers/inspect/netdev.h"
#include "workers/inspect/port_counters.h"
#include "workers/inspect/rdma_ports.h"

namespace culprit {
namespace {

// "LinkUp", from "5: LinkUp".
std::string without_number(const std::string& text) {
  return std::string(trim(std::string_view(text).substr(text.find(':') + 1)));
}

// 4, from "400 Gb/sec (4X NDR)".
std::optional<int> lanes_in(const std::string& rate) {
  const std::size_t open = rate.find('(');
  if (open == std::string::npos) return {};
  return parse_integer(rate.substr(open + 1, rate.find('X', open) - open - 1));
}

std::vector<Gid> read_gids(const SystemFiles& files, const std::string& folder) {
  constexpr int kLongestHole = 16;  // a table has hundreds of slots, and fills from the start
  std::vector<Gid> gids;
  for (int index = 0, last_used = 0; index <= last_used + kLongestHole; ++index) {
    const std::string address = canonical_gid(files.text(fmt::format("{}/gids/{}", folder, index)));
    if (address.empty() || address == "::") continue;
    last_used = index;
    const std::string type = files.text(fmt::format("{}/gid_attrs/types/{}", folder, index));
    gids.push_back({index, address, type.empty() ? 0 : (type.ends_with("v2") ? 2 : 1)});
  }
  return gids;
}

// The largest of RDMA's sizes that fits an Ethernet frame with its headers.
int roce_mtu(int netdev_mtu) {
  constexpr int kHeaders = 96;
  int mtu = 4096;
  while (mtu > 256 && mtu > netdev_mtu - kHeaders) mtu /= 2;
  return mtu;
}

void describe_interface(const SystemFiles& files, PortEvidence& port) {
  if (port.netdev.empty()) return;
  port.netdev_mtu = files.integer(netdev_folder(port.netdev) + "/mtu");
  const bool aggregates =
      files.text(netdev_folder(port.netdev) + "/bonding/mode").starts_with("802.3ad");
  for (const std::string& member : bond_members(files, port.netdev)) {
    BondMember& entry = port.members.emplace_back(
        BondMember{member, netdev_is_up(files, member), netdev_rate(files, member)});
    if (aggregates)
      entry.aggregator = files.integer(netdev_folder(member) + "/bonding_slave/ad_aggregator_id");
  }
}

void describe_slot(const SystemFiles& files, const std::optional<PciDevice>& pci,
                   PortEvidence& port) {
  if (!pci) return;
  port.pci_address = pci->address;
  port.numa_node = pci->numa_node;
  port.near_cpus = files.text(pci->folder + "/local_cpulist");
  port.model = files.text(pci->folder + "/device");
}

PortEvidence rdma_port_evidence(const SystemFiles& files, const ListedRdmaPort& found,
                                bool has_gpus) {
  PortEvidence port{.name = found.name,
                    .where = found.folder,
                    .role = has_gpus && !found.gpu ? PortRole::aside : PortRole::unknown,
                    .gpu = found.gpu,
                    .physical = without_number(files.text(found.folder + "/phys_state")),
                    .rate = found.rate,
                    .netdev = found.netdev,
                    .firmware = files.text(found.device + "/fw_ver")};
  const std::string state = without_number(files.text(found.folder + "/state"));
  if (!state.empty())
    port.state = is_one_of(state, {"INIT", "ARMED"}) ? PortState::waiting : PortState::down;
  if (found.up) port.state = PortState::active;
  if (found.rate) port.lanes = lanes_in(files.text(found.folder + "/rate"));
  describe_slot(files, found.pci, port);
  describe_interface(files, port);
  if (found.link_layer == "InfiniBand") port.link_layer = LinkLayer::infiniband;
  if (found.link_layer == "Ethernet") {
    port.link_layer = LinkLayer::ethernet;
    port.gids = read_gids(files, found.folder);
    if (port.netdev_mtu) port.mtu = roce_mtu(*port.netdev_mtu);
  }
  port.totals = read_port_counters(files, found.folder, found.netdev);
  return port;
}

PortEvidence plain_port_evidence(const SystemFiles& files, const std::string& name) {
  PortEvidence port{.name = name,
                    .where = netdev_folder(name),
                    .rdma = false,
                    .role = PortRole::aside,
                    .state = netdev_is_up(files, name) ? PortState::active : PortState::down,
                    .rate = netdev_rate(files, name),
                    .netdev = name,
                    .totals = read_port_counters(files, "", name)};
  describe_slot(files, pci_device_at(files, netdev_folder(name) + "/device"), port);
  describe_interface(files, port);
  return port;
}

}  // namespace

void inspect_ports(const SystemFiles& files, NodeEvidence& node) {
  const std::vector<PciDevice> gpus = find_gpus(files);
  for (const ListedRdmaPort& port : find_rdma_ports(files, gpus)) {
    node.ports.push_back(rdma_port_evidence(files, port, !gpus.empty()));
  }
  for (const std::string& name : files.list("/sys/class/net")) {
    const bool listed = std::ranges::count(node.ports, name, &PortEvidence::netdev) > 0;
    if (!listed && is_plain_port(files, name))
      node.ports.push_back(plain_port_evidence(files, name));
  }
}

}  // namespace culprit
