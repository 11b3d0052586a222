#include "orchestrator/search/roster.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "common/statistics.h"

namespace culprit::search {
namespace {

struct Hardware {
  std::optional<Bandwidth> port_rate;
  RailSet rails = 0;
  int gpus = 0;
  std::string gpu_model;
  auto operator<=>(const Hardware&) const = default;
};

std::optional<Bandwidth> usual(const std::vector<Bandwidth>& rates) {
  if (rates.empty()) return {};
  return median(rates);
}

Hardware hardware_of(const Node& node, const SearchSettings& settings) {
  Hardware hardware{.gpus = static_cast<int>(node.gpus.size())};
  if (!node.gpus.empty()) hardware.gpu_model = node.gpus.front().model;
  std::vector<Bandwidth> rates;
  for (const Nic& nic : node.nics) {
    hardware.rails |= only(nic.rail);
    if (nic.rate && nic.up) rates.push_back(*nic.rate);
  }
  hardware.port_rate = settings.link_rate ? settings.link_rate : usual(rates);
  return hardware;
}

// A node that lacks a few of a commoner kind's ports is a damaged one of that kind.
bool is_short_of_ports(const Hardware& few, const Hardware& many) {
  return few.port_rate == many.port_rate && few.gpus == many.gpus &&
         few.gpu_model == many.gpu_model && (few.rails & ~many.rails) == 0 &&
         4 * count(few.rails) >= 3 * count(many.rails);
}

void set_limits(NodeKind& kind, const Inventory& inventory) {
  std::vector<Bandwidth> slots;
  std::vector<Bandwidth> insides;
  for (const NodeId id : kind.members) {
    const Node& node = inventory.nodes[id];
    if (node.inside_busbw) insides.push_back(*node.inside_busbw);
    for (const Nic& nic : node.nics) {
      if (nic.pcie_limit) slots.push_back(*nic.pcie_limit);
    }
  }
  kind.inside_busbw = usual(insides);
  if (kind.port_rate) kind.wire = std::min(*kind.port_rate, usual(slots).value_or(*kind.port_rate));
}

}  // namespace

Roster::Roster(const Observations& observations) : seats_(observations.inventory.nodes.size()) {
  std::vector<bool> lost(seats_.size());
  for (const LostNode& node : observations.lost) lost.at(node.node) = true;
  for (NodeId id = 0; id < std::ssize(seats_); ++id) {
    if (!lost[id] && observations.inventory.nodes[id].skipped.empty()) active_.push_back(id);
  }
  sort_into_kinds(observations);
  find_leaves(observations.inventory);
}

void Roster::sort_into_kinds(const Observations& observations) {
  std::map<Hardware, std::vector<NodeId>> alike;
  for (const NodeId id : active_) {
    const Hardware hardware = hardware_of(observations.inventory.nodes[id], observations.settings);
    seats_[id].rails = hardware.rails;
    seats_[id].gpus = hardware.gpus;
    alike[hardware].push_back(id);
  }
  // The commonest first, and among equals the best equipped.
  std::vector<std::pair<Hardware, std::vector<NodeId>>> groups(alike.rbegin(), alike.rend());
  std::stable_sort(groups.begin(), groups.end(),
                   [](const auto& a, const auto& b) { return a.second.size() > b.second.size(); });

  std::vector<Hardware> founders;
  for (const auto& [hardware, members] : groups) {
    std::size_t kind = 0;
    while (kind < founders.size() && !is_short_of_ports(hardware, founders[kind])) ++kind;
    // A node with no twin has no peers of its own, so it answers to the commonest kind.
    if (kind == founders.size() && (members.size() == 1 || hardware.rails == 0)) kind = 0;
    if (kind == founders.size()) {
      founders.push_back(hardware);
      kinds_.push_back(
          {.rails = hardware.rails, .gpus = hardware.gpus, .port_rate = hardware.port_rate});
    }
    for (const NodeId id : members) seats_[id].kind = static_cast<int>(kind);
  }
  for (const NodeId id : active_) {
    std::vector<NodeId>& members = kinds_[seats_[id].kind].members;
    seats_[id].place = static_cast<int>(members.size());
    members.push_back(id);
  }
  for (NodeKind& kind : kinds_) set_limits(kind, observations.inventory);
}

void Roster::find_leaves(const Inventory& inventory) {
  std::unordered_map<std::string_view, int> index;
  for (const NodeId id : active_) {
    const Node& node = inventory.nodes[id];
    for (const Nic& nic : node.nics) {
      const std::string& name = nic.leaf.empty() ? node.leaf : nic.leaf;
      if (name.empty()) continue;
      const auto [entry, added] = index.try_emplace(name, static_cast<int>(leaves_.size()));
      if (added) leaves_.push_back({.name = name});
      Leaf& leaf = leaves_[entry->second];
      if (leaf.members.empty() || leaf.members.back() != id) leaf.members.push_back(id);
      leaf.rails |= only(nic.rail);
      seats_[id].leaves.resize(std::bit_width(seats_[id].rails), -1);
      seats_[id].leaves[nic.rail] = entry->second;
    }
  }
}

std::vector<NodeId> Roster::networked() const {
  std::vector<NodeId> nodes = active_;
  std::erase_if(nodes, [&](NodeId node) { return rails(node) == 0; });
  return nodes;
}

NodeId Roster::neighbour(NodeId node, int step) const {
  const std::vector<NodeId>& members = kind_of(node).members;
  const auto size = static_cast<int>(members.size());
  return members[((seats_[node].place + step) % size + size) % size];
}

bool Roster::are_neighbours(NodeId a, NodeId b) const {
  return neighbour(a, 1) == b || neighbour(a, -1) == b;
}

RailSet Roster::common_rails(std::span<const NodeId> nodes) const {
  RailSet common = kEveryRail;
  for (const NodeId node : nodes) common &= rails(node);
  return common;
}

RailSet Roster::rails_of(const Collective& collective) const {
  RailSet chosen = collective.rails.empty() ? kEveryRail : 0;
  for (const int rail : collective.rails) chosen |= only(rail);
  return chosen & common_rails(collective.nodes);
}

int Roster::leaf(NodeId node, int rail) const {
  return rail < std::ssize(seats_[node].leaves) ? seats_[node].leaves[rail] : -1;
}

int Roster::first_leaf(NodeId node) const {
  return leaf(node, lowest(rails(node)));
}

std::vector<NodeId> Roster::by_leaf(std::vector<NodeId> nodes) const {
  std::stable_sort(nodes.begin(), nodes.end(),
                   [&](NodeId a, NodeId b) { return first_leaf(a) < first_leaf(b); });
  return nodes;
}

bool Roster::is_scattered(const std::vector<NodeId>& ring) const {
  const auto crossings = [&](const std::vector<NodeId>& order) {
    std::size_t total = 0;
    for (std::size_t i = 0; i < order.size(); ++i) {
      const int here = first_leaf(order[i]);
      const int next = first_leaf(order[(i + 1) % order.size()]);
      if (here >= 0 && next >= 0 && here != next) ++total;
    }
    return total;
  };
  return 2 * crossings(ring) > 3 * crossings(by_leaf(ring)) + 1;
}

}  // namespace culprit::search
