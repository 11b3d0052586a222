#pragma once

#include "orchestrator/search/readings.h"

namespace culprit::search {

// Grades Readings::rings: against the arithmetic, against what pairs reach (`pair_levels`, by
// kind), and against the other rings of the same round.
void grade_rings(Readings& readings, const std::vector<std::optional<double>>& pair_levels,
                 const Observations& observations, const Roster& roster,
                 const Arithmetic& arithmetic);

// The ring's latency over the time that its largest buffer spends on the wire. Where this is
// large, a slow member hardly changes the busbw.
double latency_share(const Collective& ring, RailSet rails, const Arithmetic& arithmetic);
// Above this latency share, a ring that is fast may still hide a mild fault.
constexpr double kSharpLatencyShare = 0.25;

}  // namespace culprit::search
