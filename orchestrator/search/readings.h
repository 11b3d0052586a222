#pragma once

#include <map>
#include <vector>

#include "orchestrator/search/arithmetic.h"
#include "orchestrator/search/diagnosis.h"
#include "orchestrator/search/path.h"

namespace culprit::search {

// A trial's samples, in brief.
struct Speed {
  Bandwidth worst;
  Bandwidth typical;
  Bandwidth best;
};

// A trial of one or two nodes, graded.
struct Reading {
  Path path;
  TrialRef ref;
  Stage stage = Stage::pairs;
  Status status = Status::ok;
  Outcome outcome = Outcome::unjudged;
  Speed speed;
  double share = 0;       // of a healthy trial's speed; the worst sample's, if it is unsteady
  bool marginal = false;  // fast, but too near the line to speak for its parts
  bool capped = false;    // the nodes' insides set the pace, and may hide a slow NIC
  bool host_limited = false;
  const std::string* weakest_figure = nullptr;  // of a slow GPU: "memory bandwidth"

  bool is_bad() const { return outcome != Outcome::fast && outcome != Outcome::unjudged; }
};

// A ring of two nodes or more, graded. A ring of two is also a Reading.
struct RingReading {
  const Collective* ring = nullptr;
  RailSet rails = 0;
  TrialRef ref;
  Outcome outcome = Outcome::unjudged;
  Speed speed;
  bool below_line = false;  // its typical sample is slow
  bool clears = false;      // it is fast, and a slow member would have shown
};

// Trials that are comparable with each other.
struct TrialClass {
  int kind = 0;
  Shape shape = Shape::pair;
  int rails = 0;
  Memory memory = Memory::host;
  Algorithm algorithm = Algorithm::ring;
  auto operator<=>(const TrialClass&) const = default;
};

inline TrialClass class_of(const Path& path, const Roster& roster) {
  return {roster.kind_index(path.a), path.shape, count(path.rails), path.memory, path.algorithm};
}

struct Readings {
  std::vector<Reading> all;
  std::vector<std::vector<int>> of_node;  // places in `all`
  std::vector<RingReading> rings;
};

// Grades every trial against two references: its peers, and the arithmetic.
Readings grade(const Observations& observations, const Roster& roster,
               const Arithmetic& arithmetic);

Speed speed_of(const Result& result);

}  // namespace culprit::search
