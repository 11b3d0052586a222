#include "orchestrator/cluster/topology.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "common/errors.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "common/text_file.h"

namespace culprit {
namespace {

constexpr Bytes kLargestTopology = Bytes::mib(8);
// A rail-optimised site lists each node under a switch for each rail.
constexpr std::size_t kMostTopologyNames = 16 * kMostHosts;

// "Key=value Key = value ...", with keys in lower case. A value runs up to the next key.
std::map<std::string, std::string_view> topology_fields(std::string_view line) {
  std::map<std::string, std::string_view> fields;
  while (!line.empty()) {
    const auto equals = line.find('=');
    if (equals == std::string_view::npos) {
      throw BadInput(fmt::format("{} is not of the form SwitchName=NAME Nodes=LIST", quote(line)));
    }
    const std::string key = to_lower(trim(line.substr(0, equals)));
    if (!is_one_of(key, {"switchname", "switches", "nodes", "linkspeed", "blockname", "blocksizes",
                         "ringname"})) {
      throw BadInput(
          fmt::format("{} is not one of: SwitchName, Switches, Nodes, LinkSpeed, BlockName, "
                      "BlockSizes, RingName",
                      quote(trim(line.substr(0, equals)))));
    }
    line = trim(line.substr(equals + 1));
    std::size_t end = line.size();
    if (const auto next = line.find('='); next != std::string_view::npos) {
      end = trim(line.substr(0, next)).find_last_of(" \t") + 1;
    }
    std::string_view value = trim(line.substr(0, end));
    if (value.size() > 1 && value.front() == '"' && value.back() == '"') {
      value = value.substr(1, value.size() - 2);
    }
    if (value.empty()) throw BadInput(fmt::format("{} has no value", key));
    if (!fields.emplace(key, value).second) throw BadInput(fmt::format("{} is given twice", key));
    line.remove_prefix(end);
  }
  return fields;
}

// Returns how many names the line held.
std::size_t add_topology_line(std::string_view line, Topology& topology) {
  auto fields = topology_fields(line);
  if (fields.empty() || (fields.size() == 1 && fields.contains("blocksizes"))) return 0;
  std::string_view name;
  for (const char* key : {"switchname", "blockname", "ringname"}) {
    if (fields.contains(key)) name = fields[key];
  }
  if (name.empty()) throw BadInput("the line has no SwitchName");
  if (name.find_first_of(" \t") != std::string_view::npos || name.size() > kLongestHostName) {
    throw BadInput(fmt::format("{} is not a switch's name. Is Nodes= missing?", quote(name)));
  }
  if (fields.contains("switchname") && !fields.contains("nodes") && !fields.contains("switches")) {
    throw BadInput(fmt::format("the switch {} has neither Nodes nor Switches", quote(name)));
  }
  const std::vector<std::string> nodes = expand_hostlist(fields["nodes"]);
  // Nodes that share their first switch are taken to share the others.
  for (const std::string& node : nodes) topology.leaf_of.try_emplace(node, name);
  return nodes.size() + expand_hostlist(fields["switches"]).size();
}

std::string without_domain(const std::string& name) {
  const bool address = name.find_first_not_of("0123456789.") == std::string::npos;
  return to_lower(address ? name : name.substr(0, name.find('.')));
}

}  // namespace

Topology parse_topology(std::string_view text, std::string_view file_name) {
  Topology topology;
  std::size_t names = 0;
  std::string joined;  // a line that ends in a backslash goes on in the next
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    joined += ' ';
    joined += trim(line.substr(0, line.find('#')));
    if (joined.ends_with('\\')) {
      joined.pop_back();
      if (!text.empty()) continue;
    }
    try {
      names += add_topology_line(trim(joined), topology);
      if (names > kMostTopologyNames) {
        throw BadInput(fmt::format("the file is over the limit of {} names", kMostTopologyNames));
      }
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}, line {}: {}", printable(file_name), number, error.what()));
    }
    joined.clear();
  }
  if (topology.leaf_of.empty()) {
    throw BadInput(fmt::format("{} lists no nodes. A line reads: SwitchName=leaf0 Nodes=n[01-16]",
                               printable(file_name)));
  }
  return topology;
}

Topology read_topology(const std::filesystem::path& path) {
  return parse_topology(read_text_file(path, "topology file", kLargestTopology), path.string());
}

std::size_t apply_topology(const Topology& topology, Inventory& inventory) {
  std::unordered_map<std::string, std::string> by_short_name;
  for (const auto& [name, leaf] : topology.leaf_of) {
    const auto [entry, added] = by_short_name.emplace(without_domain(name), leaf);
    if (!added && entry->second != leaf) entry->second.clear();  // it could be either
  }
  std::size_t listed = 0;
  for (Node& node : inventory.nodes) {
    const auto exact = topology.leaf_of.find(node.name);
    const std::string& leaf =
        exact != topology.leaf_of.end() ? exact->second : by_short_name[without_domain(node.name)];
    if (leaf.empty()) continue;
    node.leaf = leaf;
    ++listed;
  }
  return listed;
}

void apply_topology_or_warn(const Topology& topology, Inventory& inventory) {
  if (apply_topology(topology, inventory) > 0) return;
  spdlog::warn("--topology: the file lists none of this job's nodes, so it is not used");
}

}  // namespace culprit
