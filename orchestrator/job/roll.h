#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/units.h"

namespace culprit {

// How long the coordinator waits for ranks.
struct Patience {
  Seconds hello;       // for all of them to speak, once MPI has started
  Seconds ping_every;  // between one rank's pings
  Seconds silence;     // for an answer to a ping

  static Patience for_ranks(int ranks);
};

// Who still answers. Each rank has one ping outstanding at most, so nothing queues up for a
// frozen one. The caller supplies the time.
class Roll {
 public:
  explicit Roll(Seconds ping_every) : ping_every_(ping_every) {}

  void add(int rank) { unanswered_since_[rank] = std::nullopt; }
  void remove(int rank) { unanswered_since_.erase(rank); }
  void heard_from(int rank);

  // The ranks to ping now. Call it whenever the coordinator listens.
  std::vector<int> due_pings(Clock::time_point now);
  // The ranks whose ping has gone unanswered for this much listening.
  std::vector<int> silent_for(Seconds time) const;

 private:
  Seconds ping_every_;
  // Time spent listening. The coordinator's own stalls must not count against the others.
  Seconds listened_{0};
  Seconds next_pings_{0};
  std::optional<Clock::time_point> last_listened_;
  std::map<int, std::optional<Seconds>> unanswered_since_;
};

}  // namespace culprit
