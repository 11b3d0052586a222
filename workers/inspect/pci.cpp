#include "workers/inspect/pci.h"

#include <algorithm>
#include <cstdlib>

#include "common/text.h"

namespace culprit {
namespace {

bool is_pci_address(std::string_view name) {
  const std::size_t size = name.size();
  return size >= 12 && name[size - 2] == '.' && name[size - 5] == ':' && name[size - 8] == ':' &&
         name.find_first_not_of("0123456789abcdef:.") == std::string_view::npos;
}

}  // namespace

std::optional<PciDevice> pci_device_at(const SystemFiles& files, const std::string& path) {
  const std::string real = files.resolve(path);
  PciDevice device;
  std::string folder;
  for (const std::string_view part : split(real, "/")) {
    folder.append("/").append(part);
    if (!is_pci_address(part)) continue;
    if (!device.folder.empty()) device.bridges.push_back(device.folder);
    device.address = part;
    device.folder = folder;
  }
  if (device.folder.empty()) return {};
  const auto numa_node = files.integer(device.folder + "/numa_node");
  if (numa_node && *numa_node >= 0) device.numa_node = static_cast<int>(*numa_node);
  return device;
}

std::vector<PciDevice> find_gpus(const SystemFiles& files) {
  std::vector<std::string> addresses = files.list("/sys/bus/pci/devices");
  std::sort(addresses.begin(), addresses.end());  // hexadecimal, so not in natural order
  std::vector<PciDevice> gpus;
  for (const std::string& address : addresses) {
    const std::string path = "/sys/bus/pci/devices/" + address;
    // Class 03 is a display or 3D controller; an NVSwitch is a bridge.
    if (files.text(path + "/vendor") != "0x10de") continue;
    if (!files.text(path + "/class").starts_with("0x03")) continue;
    if (auto gpu = pci_device_at(files, path)) gpus.push_back(std::move(*gpu));
  }
  return gpus;
}

std::size_t shared_bridges(const PciDevice& a, const PciDevice& b) {
  const auto fork =
      std::mismatch(a.bridges.begin(), a.bridges.end(), b.bridges.begin(), b.bridges.end());
  return static_cast<std::size_t>(fork.first - a.bridges.begin());
}

std::optional<PcieLink> read_pcie_link(const SystemFiles& files, const std::string& folder,
                                       const std::string& which) {
  constexpr int kWidest = 32;  // 255 stands for unknown
  const double speed = std::atof(files.text(folder + "/" + which + "_link_speed").c_str());
  const auto width = files.integer(folder + "/" + which + "_link_width").value_or(0);
  if (!(speed > 0) || width <= 0 || width > kWidest) return {};
  return PcieLink{speed, static_cast<int>(width)};
}

std::optional<Bandwidth> slot_limit(const SystemFiles& files, const PciDevice& device) {
  auto link = read_pcie_link(files, device.folder, "max");
  if (!link) return {};
  const auto slot =
      device.bridges.empty() ? std::nullopt : read_pcie_link(files, device.bridges.back(), "max");
  if (slot) {
    link->gigatransfers = std::min(link->gigatransfers, slot->gigatransfers);
    link->width = std::min(link->width, slot->width);
  }
  return link->payload_rate();
}

}  // namespace culprit
