#include "workers/host/affinity.h"

#include <algorithm>
#include <fstream>

#include "common/text.h"
#include "perftest/rdma_name.h"

namespace culprit {
namespace {

cpu_set_t parse_cpu_list(std::string_view list) {
  cpu_set_t cores{};
  for (const std::string_view range : split(list, ",")) {
    const auto ends = split(range, "-");
    if (ends.empty()) continue;
    const long long last = std::min(parse_integer(ends.back()).value_or(-1), CPU_SETSIZE - 1LL);
    for (long long core = parse_integer(ends.front()).value_or(0); core <= last; ++core) {
      CPU_SET(core, &cores);
    }
  }
  return cores;
}

std::string local_cpu_list(const std::string& device_folder) {
  std::string list;
  std::ifstream(device_folder + "/local_cpulist") >> list;
  return list;
}

}  // namespace

NearbyCores::NearbyCores(std::string_view cpu_list, int threads) {
  ::sched_getaffinity(0, sizeof(before_), &before_);
  // The kernel cuts a request for every core down to those that the cgroup allows.
  cpu_set_t allowed{};
  for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &allowed);
  ::sched_setaffinity(0, sizeof(allowed), &allowed);
  ::sched_getaffinity(0, sizeof(allowed), &allowed);

  cpu_set_t nearby = parse_cpu_list(cpu_list);
  CPU_AND(&nearby, &nearby, &allowed);
  if (CPU_COUNT(&nearby) >= std::max(threads, 1)) ::sched_setaffinity(0, sizeof(nearby), &nearby);
}

NearbyCores::~NearbyCores() {
  ::sched_setaffinity(0, sizeof(before_), &before_);
}

std::string cores_near_nic(const std::string& nic) {
  const std::string list =
      local_cpu_list("/sys/class/infiniband/" + parse_rdma_name(nic).device + "/device");
  return list.empty() ? local_cpu_list("/sys/class/net/" + nic + "/device") : list;
}

std::string cores_near_pci_device(const std::string& address) {
  return local_cpu_list("/sys/bus/pci/devices/" + to_lower(address));
}

}  // namespace culprit
