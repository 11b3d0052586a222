#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/inventory.h"

namespace culprit {

// Which leaf switch each node is under, from Slurm's topology.conf.
struct Topology {
  std::unordered_map<std::string, std::string> leaf_of;
};

// Both throw BadInput, with the line's number.
Topology parse_topology(std::string_view text, std::string_view file_name);
Topology read_topology(const std::filesystem::path& path);

// Sets Node::leaf, and returns how many nodes the topology lists. A name matches with or without
// its domain.
std::size_t apply_topology(const Topology& topology, Inventory& inventory);
void apply_topology_or_warn(const Topology& topology, Inventory& inventory);  // if it lists none

}  // namespace culprit
