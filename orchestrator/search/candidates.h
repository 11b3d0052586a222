#pragma once

#include <vector>

#include "orchestrator/search/boundaries.h"

namespace culprit::search {

// A suspect, with the graded trials that it bears on.
struct Candidate {
  struct Hit {
    int reading = 0;
    bool certain = false;
  };

  Suspect suspect;
  double prior = 0;
  std::vector<Hit> explains;     // bad trials
  std::vector<int> contradicts;  // trials that it would have spoiled, and that went well
};

// Every NIC, GPU, node, link and uplink under a bad trial, in each way that it could be at fault.
std::vector<Candidate> local_candidates(const Readings& readings, const Boundaries& boundaries,
                                        const Roster& roster);

// Every rail or kind of node on which most of the screening went badly.
std::vector<Candidate> wide_candidates(const Readings& readings, const Roster& roster);

}  // namespace culprit::search
