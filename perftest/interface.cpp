#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>

#include "common/text.h"
#include "perftest/failure.h"
#include "perftest/rdma_name.h"
#include "perftest/tcp.h"

namespace culprit {
namespace {

// IFF_LOWER_UP, whose header clashes with the C library's. IFF_RUNNING trails it by up to a second.
constexpr unsigned kHasCarrier = 1U << 16U;

std::string netdev_of(const std::string& nic) {
  if (::if_nametoindex(nic.c_str()) != 0) return nic;
  const RdmaName rdma = parse_rdma_name(nic);
  const auto device = std::filesystem::path("/sys/class/infiniband") / rdma.device;
  std::string name;
  std::ifstream(device / "ports" / std::to_string(rdma.port) / "gid_attrs/ndevs/0") >> name;
  if (!name.empty()) return name;
  // IP over InfiniBand has no entry in the GID table.
  std::error_code absent;
  for (const auto& netdev : std::filesystem::directory_iterator(device / "device/net", absent)) {
    int port_from_zero = 0;
    std::ifstream(netdev.path() / "dev_port") >> port_from_zero;
    if (port_from_zero + 1 == rdma.port) return netdev.path().filename();
  }
  fail(Status::error, "there is no network interface for {}. See `ip link`.", quote(nic));
}

// Empty for an address that other hosts cannot use.
std::string usable_address(const sockaddr* address) {
  if (address == nullptr) return "";
  const bool routable_v6 =
      address->sa_family == AF_INET6 &&
      !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  if (address->sa_family != AF_INET && !routable_v6) return "";
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, routable_v6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), text.data(),
                text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

Interface find_interface(const std::string& nic) {
  Interface interface { .name = netdev_of(nic) };
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) {
    fail(Status::error, "cannot list the network interfaces: {}", errno_text(errno));
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  // The list has IPv4 addresses before IPv6 ones.
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (interface.name != entry->ifa_name) continue;
    if ((entry->ifa_flags & IFF_UP) == 0 || (entry->ifa_flags & kHasCarrier) == 0) {
      fail(Status::error, "{0} is down. Check its cable, and see `ip link show {0}`.",
           interface.name);
    }
    interface.address = usable_address(entry->ifa_addr);
    if (!interface.address.empty()) return interface;
  }
  fail(Status::unsupported,
       "{} has no IP address, so TCP cannot test it. Give it one, or leave it out with --nics.",
       interface.name);
}

}  // namespace culprit
