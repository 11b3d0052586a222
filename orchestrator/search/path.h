#pragma once

#include <optional>

#include "orchestrator/search/roster.h"

namespace culprit::search {

enum class Shape {
  pair,   // all-reduce between two nodes
  write,  // from a to b, on one rail
  alone,  // all-reduce inside a
  gpu,    // one GPU of a
};

// What a trial of one or two nodes crosses. Only these trials convict: a longer ring crosses too
// many parts to tell them apart.
struct Path {
  Shape shape = Shape::pair;
  NodeId a = 0;
  NodeId b = 0;  // the same as a, inside one node
  RailSet rails = 0;
  Memory memory = Memory::host;
  Algorithm algorithm = Algorithm::ring;
  int gpu = 0;

  bool operator==(const Path&) const = default;
  bool between_nodes() const { return a != b; }
  bool touches(NodeId node) const { return a == node || b == node; }
  NodeId other_than(NodeId node) const { return a == node ? b : a; }
};

inline Path pair_path(const Roster& roster, NodeId a, NodeId b, RailSet rails = kEveryRail,
                      Algorithm algorithm = Algorithm::ring) {
  return {Shape::pair,          a,        b, rails & roster.rails(a) & roster.rails(b),
          roster.job_memory(a), algorithm};
}

inline Path write_path(NodeId from, NodeId to, int rail, Memory memory) {
  return {Shape::write, from, to, only(rail), memory};
}

inline Path alone_path(NodeId node) {
  return {Shape::alone, node, node};
}

inline Path gpu_path(NodeId node, int gpu) {
  return {.shape = Shape::gpu, .a = node, .b = node, .gpu = gpu};
}

// Nothing for a longer ring, or a write from one rail to another.
inline std::optional<Path> path_of(const Trial& trial, const Roster& roster) {
  if (const auto* probe = std::get_if<RankProbe>(&trial.what)) {
    return gpu_path(probe->node, probe->local_rank);
  }
  if (const auto* write = std::get_if<Write>(&trial.what)) {
    if (write->from.rail != write->to.rail) return {};
    return write_path(write->from.node, write->to.node, write->from.rail, write->memory);
  }
  const auto& collective = std::get<Collective>(trial.what);
  if (collective.nodes.size() == 1) return alone_path(collective.nodes[0]);
  if (collective.nodes.size() > 2) return {};
  return pair_path(roster, collective.nodes[0], collective.nodes[1], roster.rails_of(collective),
                   collective.algorithm);
}

}  // namespace culprit::search
