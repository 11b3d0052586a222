#pragma once

#include <set>
#include <utility>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// The trials that a conviction needs whatever the odds say, since odds trust the noise to be
// independent, and a real fabric's is not:
//   a port or a node    writes with two partners, in each direction. If it passes nothing,
//                       its failed pairs stand for one of them, since each timeout is slow
//   an uplink           two pairs across it that had not met
//   a rail or a fleet   two pairs that had not met, and one of the slow trials again, by itself
//   a steady fault      any trial of the screening that it failed to spoil, again
class Witnesses {
 public:
  Witnesses(const Analysis& analysis, const Case& open);

  bool wants(const Path& path) const;
  void add(const Path& path);

 private:
  using Testimony = std::pair<int, std::pair<NodeId, NodeId>>;  // the requirement, and who met it
  std::optional<Testimony> testimony_of(const Path& path) const;

  const Analysis& analysis_;
  const Case& case_;
  std::vector<Path> alibis_;
  std::set<Testimony> heard_;
  bool dead_to_neighbours_ = false;
};

// The trials of the screening that went well although the case's fault is said to be steady.
std::vector<Path> alibis_of(const Case& open, const Readings& readings);

}  // namespace culprit::search
