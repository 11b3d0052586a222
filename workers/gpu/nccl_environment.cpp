#include "workers/gpu/nccl_environment.h"

#include <fmt/core.h>

#include "common/nccl_settings.h"
#include "common/text.h"
#include "perftest/rdma_name.h"

namespace culprit {
namespace {

// Only a node knows its own, so this stands for it until the probe starts.
constexpr const char* kControlInterface = "(control)";

}  // namespace

Environment nccl_logging() {
  // TUNING is left out: it logs every collective, which would slow the small ones.
  return {{"NCCL_DEBUG", "INFO"},
          {"NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV,NET,GRAPH"},
          {"NCCL_DEBUG_FILE", ""}};
}

Environment nccl_forced_ring(const std::vector<std::string>& nics, Transport transport) {
  // A tree, a reduction in a switch, or NVLink between nodes would each hide a slow NIC.
  Environment env{{"NCCL_ALGO", "Ring"},
                  {"NCCL_NVLS_ENABLE", "0"},
                  {"NCCL_COLLNET_ENABLE", "0"},
                  {"NCCL_MNNVL_ENABLE", "0"}};
  if (nics.empty()) return env;
  // The leading '=' asks for exact names. Without it mlx5_1 would also take mlx5_10.
  if (transport != Transport::verbs) {
    env["NCCL_SOCKET_IFNAME"] = "=" + join(nics, ",");
    env["NCCL_IB_DISABLE"] = "1";
    return env;
  }
  // Left alone, NCCL sets up over the first InfiniBand interface, which may be the broken one.
  env["NCCL_SOCKET_IFNAME"] = kControlInterface;
  // A dead link then fails in 8 s, with the NIC's and the peer's names, before the trial's
  // deadline.
  env["NCCL_IB_TIMEOUT"] = "18";
  std::vector<std::string> ports;
  ports.reserve(nics.size());
  for (const std::string& nic : nics) {
    const RdmaName name = parse_rdma_name(nic);
    ports.push_back(fmt::format("{}:{}", name.device, name.port));
  }
  env["NCCL_IB_HCA"] = "=" + join(ports, ",");
  return env;
}

Environment with_control_interface(Environment env, const std::string& interface) {
  const auto entry = env.find("NCCL_SOCKET_IFNAME");
  if (entry == env.end() || entry->second != kControlInterface) return env;
  entry->second = "=" + interface;
  const bool is_a_name = !interface.empty() && interface.find('/') == std::string::npos;
  if (!is_a_name || nccl_setting(entry->first)) env.erase(entry);
  return env;
}

}  // namespace culprit
