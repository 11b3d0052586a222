#include "orchestrator/simulator/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <set>
#include <span>

#include "common/hostlist.h"
#include "common/names.h"
#include "common/yaml_file.h"

namespace culprit {
namespace {

// 16,384 nodes with 32 NICs each. More would take gigabytes.
constexpr long long kMostModelledParts = 1 << 19;

// Reads a map's keys, and refuses any that nobody asked for.
class Keys {
 public:
  Keys(const YamlNode& map, const std::string& file_name) : map_(map), file_name_(file_name) {
    if (map.kind != YamlNode::Kind::map)
      refuse(map, "keys with values were expected here, such as 'nodes: 16'");
  }

  // Calls `use` with the key's value, if it is there.
  bool read(const std::string& key, const std::function<void(const std::string&)>& use) {
    const YamlNode* value = find(key);
    if (value == nullptr) return false;
    try {
      if (value->kind != YamlNode::Kind::scalar) throw BadInput("it takes one value");
      use(value->text);
    } catch (const BadInput& error) {
      refuse(*value, fmt::format("{}: {}", key, error.what()));
    }
    return true;
  }

  template <typename Number>
  bool number(const std::string& key, Number& target, double least, double most) {
    return read(key, [&](const std::string& text) {
      Number value{};
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      const auto wide = static_cast<double>(value);
      if (error != std::errc() || end != text.data() + text.size() ||
          !(wide >= least && wide <= most)) {
        throw BadInput(fmt::format("{} is not a {}number from {} to {}", quote(text),
                                   std::is_integral_v<Number> ? "whole " : "", least, most));
      }
      target = value;
    });
  }

  void flag(const std::string& key, bool& target) {
    read(key, [&](const std::string& text) {
      target = is_one_of(to_lower(text), {"true", "yes", "on"});
      if (!target && !is_one_of(to_lower(text), {"false", "no", "off"}))
        throw BadInput(quote(text) + " is not one of: true, false");
    });
  }

  template <typename Enum>
  bool choice(const std::string& key, Enum& target) {
    return read(key, [&](const std::string& text) { target = parse_name<Enum>(to_lower(text)); });
  }

  std::span<const YamlNode> list(const std::string& key) {
    const YamlNode* value = find(key);
    if (value == nullptr || value->kind == YamlNode::Kind::null) return {};
    if (value->kind != YamlNode::Kind::list)
      refuse(*value, key + ": it takes a list, each item after a '-'");
    return value->children;
  }

  void require(bool given, std::string_view what) const {
    if (!given) refuse(map_, std::string(what));
  }

  void refuse_others() const {
    std::set<std::string> seen;
    for (const YamlNode& value : map_.children) {
      if (std::ranges::count(known_, plain(value.key)) == 0) {
        refuse(value, fmt::format("{} is not one of the keys here: {}", quote(value.key),
                                  join(known_, ", ")));
      }
      if (!seen.insert(plain(value.key)).second)
        refuse(value, quote(value.key) + " is given twice");
    }
  }

 private:
  static std::string plain(std::string_view key) {
    std::string text = to_lower(key);
    std::ranges::replace(text, '_', '-');
    return text;
  }

  const YamlNode* find(const std::string& key) {
    known_.push_back(key);
    const auto found = std::ranges::find_if(
        map_.children, [&](const YamlNode& value) { return plain(value.key) == key; });
    return found == map_.children.end() ? nullptr : &*found;
  }

  [[noreturn]] void refuse(const YamlNode& at, const std::string& why) const {
    throw BadInput(fmt::format("{}, line {}: {}", printable(file_name_), at.line, why));
  }

  const YamlNode& map_;
  const std::string& file_name_;
  std::vector<std::string> known_;
};

void read_group(Keys& keys, NodeGroup& group) {
  keys.number("nodes", group.nodes, 1, kMostHosts);
  keys.number("rails", group.rails, 1, kMostRails);
  keys.number("gpus", group.gpus, 0, kMostGpus);
  keys.read("link-rate", [&](const std::string& text) { group.link_rate = parse_link_rate(text); });
}

bool read_node(Keys& keys, const std::string& key, const Scenario& scenario, NodeId& target) {
  return keys.read(key, [&](const std::string& text) {
    const long long number = text.starts_with('n') ? parse_integer(text.substr(1)).value_or(0) : 0;
    if (number < 1 || number > scenario.nodes()) {
      throw BadInput(fmt::format("{} is not one of {} to {}", quote(text), scenario.name_of(0),
                                 scenario.name_of(scenario.nodes() - 1)));
    }
    target = static_cast<NodeId>(number - 1);
  });
}

void read_place(Keys& keys, const Scenario& scenario, Fault& fault) {
  using enum CulpritKind;
  if (fault.kind == nic || fault.kind == rank || fault.kind == node || fault.kind == link) {
    keys.require(read_node(keys, "node", scenario, fault.node), "this fault needs a node");
  }
  const NodeGroup& group = scenario.group_of(std::max(fault.node, 0));
  if (fault.kind == link)
    keys.require(read_node(keys, "peer", scenario, fault.peer) && fault.peer != fault.node,
                 "a link needs another node as its peer");
  if (fault.kind == rank)
    keys.require(keys.number("local-rank", fault.local_rank, 0, group.gpus - 1),
                 "this fault needs a local-rank");
  const int last_leaf = (scenario.nodes() - 1) / scenario.leaf_size;
  if (fault.kind == uplink)
    keys.require(keys.number("leaf", fault.leaf, 0, last_leaf),
                 "an uplink needs a leaf, counted from 0");
  if (fault.kind == rank || fault.kind == node || fault.kind == fleet) return;
  int number = 0;
  if (keys.number("rail", number, 0, group.rails - 1)) fault.rail = number;
  keys.require(fault.rail || fault.kind == uplink, "this fault needs a rail");
  if (fault.kind == nic && keys.number("cabled-to", number, 0, group.rails - 1))
    fault.cabled_to = number;
}

Fault read_fault(Keys keys, const Scenario& scenario) {
  Fault fault;
  keys.require(keys.choice("kind", fault.kind), "a fault needs a kind");
  read_place(keys, scenario, fault);
  if (fault.kind == CulpritKind::rank) fault.layer = Layer::inside;
  keys.choice("layer", fault.layer);
  const bool whole_nodes = fault.kind == CulpritKind::node || fault.kind == CulpritKind::fleet;
  const bool in_a_gpu = fault.layer == Layer::inside || fault.layer == Layer::compute;
  const bool on_a_path = fault.layer == Layer::network || fault.layer == Layer::gpudirect;
  keys.require(fault.layer != Layer::silent &&
                   (whole_nodes || (fault.kind == CulpritKind::rank ? in_a_gpu : on_a_path)),
               fmt::format("the model has no {} fault in the layer '{}'", name_of(fault.kind),
                           name_of(fault.layer)));
  keys.choice("direction", fault.direction);
  keys.number("factor", fault.factor, 0, 1);
  keys.number("duty", fault.duty, 0, 1);
  keys.number("from-size", fault.from_size, 2, kMostHosts);
  keys.flag("job-settings", fault.job_settings);
  keys.refuse_others();
  return fault;
}

Scenario scenario_from(const YamlNode& root, const std::string& file_name) {
  Scenario scenario;
  Keys keys(root, file_name);
  read_group(keys, scenario.groups[0]);
  for (const YamlNode& item : keys.list("other-nodes")) {
    Keys own(item, file_name);
    NodeGroup group = scenario.groups[0];
    read_group(own, group);
    own.refuse_others();
    scenario.groups.push_back(group);
  }
  long long nodes = 0;
  long long parts = 0;
  for (const NodeGroup& group : scenario.groups) {
    nodes += group.nodes;
    parts += static_cast<long long>(group.nodes) * std::max(group.rails, group.gpus);
  }
  keys.require(nodes <= static_cast<long long>(kMostHosts) && parts <= kMostModelledParts,
               fmt::format("it is over the limit of {} nodes, or of {} NICs or GPUs", kMostHosts,
                           kMostModelledParts));
  keys.number("seed", scenario.seed, 0, UINT32_MAX);
  keys.number("leaf", scenario.leaf_size, 1, kMostHosts);
  keys.number("oversubscription", scenario.oversubscription, 1, 64);
  keys.flag("topology-known", scenario.topology_known);
  keys.flag("rate-known", scenario.rate_known);
  keys.flag("shuffle", scenario.shuffled);
  keys.flag("rail-only", scenario.rail_only);
  keys.number("efficiency", scenario.efficiency, 0.01, 1);
  double value = 0;
  if (keys.number("inside-busbw", value, 0.001, 1e5))
    scenario.inside_busbw = Bandwidth::from_gbytes(value);
  if (keys.number("step-us", value, 0, 1e4)) scenario.step = Seconds(value * 1e-6);
  keys.number("noise", scenario.noise, 0, 0.2);
  keys.number("dips", scenario.dips, 0, 1);
  keys.number("congestion", scenario.congestion, 0, 1);
  const std::span<const YamlNode> faults = keys.list("faults");
  keys.refuse_others();
  for (const YamlNode& item : faults)
    scenario.faults.push_back(read_fault({item, file_name}, scenario));
  return scenario;
}

}  // namespace

int Scenario::nodes() const {
  int total = 0;
  for (const NodeGroup& group : groups) total += group.nodes;
  return total;
}

const NodeGroup& Scenario::group_of(NodeId node) const {
  for (const NodeGroup& group : groups) {
    if (node < group.nodes) return group;
    node -= group.nodes;
  }
  return groups.back();
}

std::string Scenario::name_of(NodeId node) const {
  return fmt::format("n{:0{}}", node + 1, std::max<std::size_t>(2, std::to_string(nodes()).size()));
}

Scenario parse_scenario(std::string_view text, const std::string& file_name) {
  return scenario_from(parse_yaml(text, file_name), file_name);
}

Scenario read_scenario(const std::filesystem::path& path) {
  return scenario_from(read_yaml_file(path, "the scenario"), path.string());
}

}  // namespace culprit
