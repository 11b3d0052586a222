#pragma once

#include <sched.h>

#include <string>
#include <string_view>

namespace culprit {

// Binds this thread to the cores near a device, for as long as it lives. Launchers bind a rank to
// one core or socket, and its children inherit that, so it looks at all the cores that the job's
// cgroup allows. With fewer than `threads` of those nearby, it takes them all.
class NearbyCores {
 public:
  NearbyCores(std::string_view cpu_list, int threads);
  NearbyCores(const NearbyCores&) = delete;
  NearbyCores& operator=(const NearbyCores&) = delete;
  ~NearbyCores();

 private:
  cpu_set_t before_{};
};

// As the kernel writes it, such as "0-55,112-167". Empty for a virtual device.
std::string cores_near_nic(const std::string& nic);
std::string cores_near_pci_device(const std::string& address);

}  // namespace culprit
