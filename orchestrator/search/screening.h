#pragma once

#include <optional>

#include "orchestrator/search/round_builder.h"

namespace culprit::search {

// The rounds that every run makes, whatever they show. Nothing once they have all run.
std::optional<Round> next_screening(const Observations& observations, const Roster& roster,
                                    const Arithmetic& arithmetic);

// Only those of the rounds that pair each node with its neighbours, which halving leaves out.
std::optional<Round> next_pairs(const Observations& observations, const Roster& roster,
                                const Arithmetic& arithmetic);

}  // namespace culprit::search
