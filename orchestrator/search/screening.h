#pragma once

#include <optional>

#include "orchestrator/search/round_builder.h"

namespace culprit::search {

// The rounds that every run makes, whatever they show. Nothing once they have all run.
std::optional<Round> next_screening(const Observations& observations, const Roster& roster,
                                    const Arithmetic& arithmetic);

}  // namespace culprit::search
