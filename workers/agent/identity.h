#pragma once

#include <string>

#include "common/json.h"

namespace culprit {

// Where a process runs.
struct Identity {
  std::string name;       // the one that the user's tools take, as far as this process can tell
  std::string host_name;  // the kernel's
  std::string machine;    // the same for all ranks of a node, and for no other node's
  std::string gpu_view;   // the same for those ranks of a node that see the same GPUs
};

Identity own_identity();

Json encode(const Identity& identity);
Identity decode_identity(const Json& json);

}  // namespace culprit
