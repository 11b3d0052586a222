#pragma once

#include <string>

#include "common/evidence.h"
#include "workers/inspect/system_files.h"

namespace culprit {

// The counters that can show a fault. `rdma_folder` is a port's in sysfs. Either may be empty.
Counters read_port_counters(const SystemFiles& files, const std::string& rdma_folder,
                            const std::string& netdev);

}  // namespace culprit
