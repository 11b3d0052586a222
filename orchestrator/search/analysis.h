#pragma once

#include <algorithm>
#include <vector>

#include "orchestrator/search/cover.h"
#include "orchestrator/search/round_builder.h"

namespace culprit::search {

// What the trials so far show. Both plan and judge start from here.
class Analysis {
 public:
  explicit Analysis(const Observations& observed);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  int rounds_of(Stage stage) const;
  RoundBuilder begin(Stage stage) const { return {stage, roster, arithmetic, &boundaries}; }
  const Result& result_at(TrialRef ref) const {
    return observations.rounds[ref.round].results[ref.trial];
  }

  // Whether a fast trial has crossed these rails of the node, each way.
  bool is_cleared(NodeId node, RailSet rails) const {
    return (rails & ~(cleared_tx[node] & cleared_rx[node])) == 0;
  }
  // Whether the backend has not turned this sort of trial away.
  bool is_supported(const Path& path) const;
  // Whether some case other than `besides` could spoil this trial.
  bool is_masked(const Path& path, const Case* besides) const;
  // Whether some case names the node, or a part or a link of it.
  bool is_accused(NodeId node) const { return accused_[node]; }
  template <typename Filter>
  int count_at(NodeId node, Filter filter) const {
    const auto passes = [&](int index) { return filter(readings.all[index]); };
    return static_cast<int>(std::ranges::count_if(readings.of_node[node], passes));
  }
  // The odds at which a case is decided.
  double decisive_odds() const;

  const Observations& observations;
  Roster roster;
  Arithmetic arithmetic;
  Readings readings;
  std::vector<Outcome> outcomes_as_measured;  // before a fault that all share was set aside
  Boundaries boundaries;
  std::vector<Case> cases;  // the likeliest first
  // Bad trials of the screening, which went well when few ran at a time.
  std::vector<int> slow_under_load;
  Noise noise;  // of the worst round of screening
  std::vector<RailSet> cleared_tx;
  std::vector<RailSet> cleared_rx;

 private:
  std::vector<Candidate> settle_wide_faults();
  void set_aside(const std::vector<int>& bad);
  void settle_local_faults(std::vector<Candidate> wide_rivals);
  void find_cleared_ports();
  void index_cases();

  std::vector<TrialClass> unsupported_;
  std::vector<bool> accused_;
  RailSet slow_rails_ = 0;
  std::vector<std::vector<const Case*>> cases_at_;  // by node; wide cases are not among them
};

}  // namespace culprit::search
