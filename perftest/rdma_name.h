#pragma once

#include <string>

#include "common/text.h"

namespace culprit {

struct RdmaName {
  std::string device;
  int port = 1;
};

// "mlx5_3" is that device's first port, and "mlx5_3:2" its second.
inline RdmaName parse_rdma_name(const std::string& nic) {
  const std::size_t colon = nic.rfind(':');
  const auto port =
      colon == std::string::npos ? std::nullopt : parse_integer(nic.substr(colon + 1));
  return port ? RdmaName{nic.substr(0, colon), static_cast<int>(*port)} : RdmaName{nic};
}

}  // namespace culprit
