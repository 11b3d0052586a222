#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// The names in Open MPI 4's map of its daemons, such as "head,n[2:1-6]@0(7)", by daemon. Empty
// for a map that is not of that plain form.
std::vector<std::string> daemon_hosts(std::string_view map);

// What mpirun's hostfile calls this node, which may be an address or an alias. Empty if unknown.
std::string hostfile_name(const std::string& host_name);

}  // namespace culprit
