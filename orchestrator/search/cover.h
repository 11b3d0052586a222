#pragma once

#include <vector>

#include "orchestrator/search/odds.h"

namespace culprit::search {

// Another way to explain a case's trials, with one part or several.
struct Rival {
  std::vector<Suspect> suspects;
  double margin = 0;  // by how much the case's own suspect is likelier
};

// A group of bad trials, and the part that explains them best.
struct Case {
  Suspect suspect;
  double odds = 0;               // against chance
  double firm_odds = 0;          // the same, by only the trials that it is certain to spoil
  std::vector<int> contradicts;  // the readings that it should have spoiled, and that went well
  std::vector<int> bad;          // the readings that it explains, and no other case does
  std::vector<Rival> rivals;     // at other places; the closest first
  std::vector<Rival> variants;   // other faults at the same place
};

// The smallest set of candidates that lies under the bad trials and under no fast one, as nearly
// as noise allows. Rivals are sought only if `with_rivals`.
std::vector<Case> cover(const std::vector<Candidate>& candidates, const Scales& scales,
                        const Readings& readings, bool with_rivals);

}  // namespace culprit::search
