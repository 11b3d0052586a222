#pragma once

#include <string>
#include <vector>

#include "orchestrator/search/analysis.h"

namespace culprit::search {

// A suspect as the report gives it: its fields and its title.
Culprit name_culprit(const Suspect& suspect, const Analysis& analysis);

// One sentence on what is wrong with a culprit whose share is known.
std::string summary_of(const Culprit& culprit, Reach reach = Reach::every);

std::string names_in_words(const std::vector<NodeId>& nodes, const Inventory& inventory);
std::string percent(double share);

}  // namespace culprit::search
