#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "orchestrator/search/observations.h"
#include "orchestrator/search/rail_set.h"

namespace culprit::search {

// Nodes with the same hardware. A node is compared with its own kind only.
struct NodeKind {
  std::vector<NodeId> members;  // in hostfile order
  RailSet rails = 0;
  int gpus = 0;
  std::optional<Bandwidth> port_rate;
  std::optional<Bandwidth> wire;  // the port's rate, or its slot's if that is lower
  std::optional<Bandwidth> inside_busbw;
};

struct Leaf {
  std::string name;
  std::vector<NodeId> members;  // ascending
  RailSet rails = 0;
};

// The nodes that take part in trials, and how they are arranged.
class Roster {
 public:
  explicit Roster(const Observations& observations);

  const std::vector<NodeId>& active() const { return active_; }
  std::vector<NodeId> networked() const;  // the active nodes that have a NIC
  bool is_active(NodeId node) const { return seats_[node].kind >= 0; }
  std::size_t size() const { return seats_.size(); }  // inactive nodes too

  const std::vector<NodeKind>& kinds() const { return kinds_; }
  int kind_index(NodeId node) const { return seats_[node].kind; }
  const NodeKind& kind_of(NodeId node) const { return kinds_[seats_[node].kind]; }
  // The member of its kind that is this many places on, round the ring.
  NodeId neighbour(NodeId node, int step) const;
  bool are_neighbours(NodeId a, NodeId b) const;

  int gpus(NodeId node) const { return seats_[node].gpus; }
  Memory job_memory(NodeId node) const { return gpus(node) > 0 ? Memory::gpu : Memory::host; }
  RailSet rails(NodeId node) const { return seats_[node].rails; }
  bool lacks_ports(NodeId node) const { return (kind_of(node).rails & ~rails(node)) != 0; }
  RailSet common_rails(std::span<const NodeId> nodes) const;
  RailSet rails_of(const Collective& collective) const;

  const std::vector<Leaf>& leaves() const { return leaves_; }
  int leaf(NodeId node, int rail) const;  // -1 if not known
  int first_leaf(NodeId node) const;
  // The nodes with each leaf's together, and otherwise in the order given.
  std::vector<NodeId> by_leaf(std::vector<NodeId> nodes) const;
  // Whether a ring in this order crosses between leaves far more often than it must.
  bool is_scattered(const std::vector<NodeId>& ring) const;

 private:
  struct Seat {
    int kind = -1;
    int place = 0;  // among its kind
    int gpus = 0;
    RailSet rails = 0;
    std::vector<int> leaves;  // by rail; empty if none is known
  };

  void sort_into_kinds(const Observations& observations);
  void find_leaves(const Inventory& inventory);

  std::vector<Seat> seats_;
  std::vector<NodeId> active_;
  std::vector<NodeKind> kinds_;
  std::vector<Leaf> leaves_;
};

}  // namespace culprit::search
