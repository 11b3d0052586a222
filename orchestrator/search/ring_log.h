#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "orchestrator/search/readings.h"

namespace culprit::search {

// A ring to measure.
struct Group {
  std::vector<NodeId> nodes;
  RailSet rails = 0;
  Algorithm algorithm = Algorithm::ring;

  auto operator<=>(const Group&) const = default;
  Group with(std::vector<NodeId> others) const { return {std::move(others), rails, algorithm}; }
  Group part(std::size_t first, std::size_t last) const;
};

enum class Standing {
  untried,
  fine,
  doubtful,  // bad once, or as often as fine
  bad,       // more than once, and more often than fine
  unjudged,
};

// What the trials of each ring came to.
class RingLog {
 public:
  explicit RingLog(const Readings& readings);

  const std::vector<const RingReading*>& readings(const Group& group) const;
  Standing standing(const Group& group) const;

 private:
  std::map<Group, std::vector<const RingReading*>> log_;
};

// The worst and the best sample of all the trials that ran.
Speed range_of(const std::vector<const RingReading*>& readings);

}  // namespace culprit::search
