#pragma once

#include <vector>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// How a case stands.
struct Ruling {
  const Case* open = nullptr;
  Suspect
      suspect;  // the case's own, or its node where the trials do not tell the node's parts apart
  bool convicted = false;
  double confidence = 0;
  std::vector<const Rival*> rivals;  // of one that is not convicted
};

// One for each case that is likelier than chance, or that went badly again when it was tested.
std::vector<Ruling> rule_on_cases(const Analysis& analysis);

// The ring that a job should run on, without the parts that are convicted or in doubt.
struct Remainder {
  std::vector<NodeId> nodes;  // in an order that avoids slow links
  RailSet rails = 0;
  bool sound = true;  // false if it still has a fault that all share
};

Remainder remainder_of(const Analysis& analysis, const std::vector<Ruling>& rulings,
                       const std::vector<NodeId>& also_without);

}  // namespace culprit::search
