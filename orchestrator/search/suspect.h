#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orchestrator/search/diagnosis.h"
#include "orchestrator/search/path.h"

namespace culprit::search {

// Nodes behind one uplink: a leaf of the topology, or a group that the measurements set apart.
struct Boundary {
  std::vector<NodeId> members;  // ascending
  std::string leaf;             // empty if no topology names it
  bool cut_off = false;         // slow hops set it apart

  bool holds(NodeId node) const;
};

// Which collectives a fault in the settings shows in.
enum class Reach {
  every,
  all_rails,     // only where NCCL picks the NICs itself
  job_settings,  // only where nothing is forced
};

// A part, and one way in which it could be at fault.
struct Suspect {
  CulpritKind kind = CulpritKind::node;
  Layer layer = Layer::network;
  NodeId node = -1;
  NodeId peer = -1;
  RailSet rails = kEveryRail;
  int gpu = -1;
  int node_kind = -1;  // of a rail or fleet fault
  const Boundary* boundary = nullptr;
  Direction direction = Direction::both;  // as seen from the node, or from behind the boundary
  Reach reach = Reach::every;
  bool intermittent = false;

  bool is_wide() const { return kind == CulpritKind::rail || kind == CulpritKind::fleet; }
  bool slows_writes() const { return layer == Layer::network || layer == Layer::gpudirect; }
};

enum class Effect {
  none,
  possible,  // it can explain a slow trial, and a fast one says nothing against it
  certain,
};

// What the fault would do to a trial. `capped` is as in Reading.
Effect effect_on(const Suspect& suspect, const Path& path, bool capped, const Roster& roster);

// Whether both name the same part to replace.
bool same_place(const Suspect& a, const Suspect& b);

// The log of the odds of this fault before any trial. The more parts of its kind there are, the
// more evidence it takes to single out one.
double prior_odds(const Suspect& suspect, const Roster& roster);

}  // namespace culprit::search
