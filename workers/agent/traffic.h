#pragma once

#include <map>
#include <string>

#include "common/units.h"
#include "workers/inspect/system_files.h"

namespace culprit {

// The Gb/s that each port carries during `time`, in its busier direction. Network interfaces go by
// their names and RDMA ports by Nic::name. Silent ports are left out.
std::map<std::string, double> watch_traffic(Seconds time, const SystemFiles& files = SystemFiles());

}  // namespace culprit
