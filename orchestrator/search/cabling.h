#pragma once

#include <vector>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// Where rails have no path to each other, a port that is cabled to the wrong rail looks dead.
// Writes across rails tell the two apart. They never convict: they only give a cause.
class Cabling {
 public:
  explicit Cabling(const Analysis& analysis);

  void add_trials(RoundBuilder& round) const;
  // The other rail that this port reaches, in a fabric where healthy ports reach none.
  std::optional<int> rail_reached_by(Port port) const;
  // The ports of a case that pass nothing although they are up.
  std::vector<Port> dead_ports(const Case& open) const;

 private:
  struct Crossing {
    Write write;
    Status status;
  };

  void try_other_rails(Port port, const Case& open, RoundBuilder& round) const;

  const Analysis& analysis_;
  std::vector<Crossing> crossings_;
  std::optional<Status> control_;  // of a write across rails between healthy ports
};

}  // namespace culprit::search
