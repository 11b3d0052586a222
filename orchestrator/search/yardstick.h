#pragma once

#include <optional>
#include <vector>

#include "orchestrator/search/readings.h"

namespace culprit::search {

// What a healthy trial of one class reaches, and how far below that is slow. The figures are
// efficiencies: a trial's speed over what the hardware allows it.
struct Yardstick {
  double healthy = 1;
  double slow_line = 0;  // below it, slow
  double fast_line = 0;  // between the two lines, fast but marginal

  // Sets the outcome and the share of a trial that ran, from its speeds and its ceiling.
  void grade(Reading& reading, Bandwidth ceiling) const;
};

// The trials of one class that were not picked for being suspect.
struct Peers {
  std::vector<double> efficiencies;
  std::vector<double> swings;  // how far each one's samples lie apart, as a share

  void add(const Result& result, Bandwidth ceiling);
  // What the better ones reach. Up to three in four may be faulty.
  std::optional<double> level() const;
  double tolerance(const Thresholds& thresholds) const;
};

// `related` is the level of other classes over the same NICs. A class that falls well short of it
// has no healthy member to go by.
Yardstick make_yardstick(const Peers& peers, std::optional<double> related, bool rate_known,
                         const Thresholds& thresholds);

// Whether the samples lie further apart than scatter would put them.
bool drops(const Speed& speed);
// Whether some samples are healthy and others are far from it.
bool is_unsteady(const Speed& speed, Bandwidth line);

Outcome outcome_of_failure(Status status);

}  // namespace culprit::search
