#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/inventory.h"
#include "common/trial.h"
#include "orchestrator/search/settings.h"

namespace culprit {

// Why a round was run.
enum class Stage {
  calibrate,   // a few writes, to size the trials where no link rate is known
  sweep,       // all nodes, with the ring forced
  job_sweep,   // all nodes, as the job would run
  inside,      // each node alone
  gpus,        // each GPU alone
  pairs,       // each node with a neighbour
  groups,      // the parts of a ring that is slow, or too long to judge
  survey,      // every NIC, each way
  spine,       // permutations across leaves
  confirm,     // the trials that tell the suspects apart
  verify,      // the sweep again, without the culprits
  experiment,  // a trial again, with other settings; the search does not read these
};
constexpr auto names_of(Stage /*tag*/) {
  return std::array{"calibrate", "sweep",  "job-sweep", "inside",  "gpus",   "pairs",
                    "groups",    "survey", "spine",     "confirm", "verify", "experiment"};
}

// Trials that run at the same time.
struct Round {
  Stage stage = Stage::sweep;
  std::vector<Trial> trials;
};

struct MeasuredRound {
  Stage stage = Stage::sweep;
  std::vector<Trial> trials;
  std::vector<Result> results;  // one for each trial
  Seconds elapsed{0};
};

// A node that stopped answering, or never did.
struct LostNode {
  NodeId node = 0;
  std::string reason;
};

// All that the search knows. The journal holds exactly this.
struct Observations {
  Inventory inventory;
  SearchSettings settings;
  std::vector<MeasuredRound> rounds;
  std::vector<LostNode> lost;
};

}  // namespace culprit
