#include "orchestrator/search/analysis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/statistics.h"

namespace culprit::search {
namespace {

// Past this many bad trials, no set of single parts can rival a fault that all share.
constexpr std::size_t kMostBadForLocalRivals = 400;
// Under a shared fault, a trial this far below the others has a fault of its own.
constexpr double kBelowSharedLevel = 0.82;
constexpr int kNoisePasses = 3;
// At odds of 400 to 1 against, a case that has had its trial is closed. Among 100,000 trials some
// always stumble, and each round spent on them would raise more.
constexpr double kFaintOdds = -6;

bool is_faint(const Case& open, const Readings& readings) {
  const auto aimed = [&](int index) { return readings.all[index].stage == Stage::confirm; };
  return open.odds < kFaintOdds &&
         (std::ranges::any_of(open.contradicts, aimed) || std::ranges::all_of(open.bad, aimed));
}

}  // namespace

Analysis::Analysis(const Observations& observed)
    : observations(observed),
      roster(observed),
      arithmetic(observed, roster),
      readings(grade(observed, roster, arithmetic)) {
  std::set<TrialClass> refused;
  for (const Reading& reading : readings.all) {
    outcomes_as_measured.push_back(reading.outcome);
    if (reading.status == Status::unsupported) refused.insert(class_of(reading.path, roster));
  }
  for (const Reading& reading : readings.all) {
    if (reading.status == Status::ok && !refused.empty())
      refused.erase(class_of(reading.path, roster));
  }
  unsupported_.assign(refused.begin(), refused.end());

  settle_local_faults(settle_wide_faults());
  find_cleared_ports();
  index_cases();
}

// Returns the wide candidates that lost to single parts, which remain their rivals.
std::vector<Candidate> Analysis::settle_wide_faults() {
  std::vector<Candidate> wide = wide_candidates(readings, roster);
  if (wide.empty()) return {};
  const Scales scales(readings, std::vector<Noise>(observations.rounds.size()));
  const auto widest = std::max_element(
      wide.begin(), wide.end(),
      [](const Candidate& a, const Candidate& b) { return a.explains.size() < b.explains.size(); });

  std::vector<Candidate> all = wide;
  if (widest->explains.size() <= kMostBadForLocalRivals) {
    boundaries.find(readings, roster);
    for (Candidate& local : local_candidates(readings, boundaries, roster))
      all.push_back(std::move(local));
  }
  bool parts_explain_it = false;
  for (Case& found : cover(all, scales, readings, true)) {
    const auto aimed = [&](int index) { return readings.all[index].stage == Stage::confirm; };
    parts_explain_it = parts_explain_it || std::any_of(found.bad.begin(), found.bad.end(), aimed);
    if (found.suspect.is_wide()) cases.push_back(std::move(found));
  }
  for (const Case& found : cases) {
    // Also the trials that a single part's case lays claim to.
    std::vector<int> shared;
    for (int index = 0; index < std::ssize(readings.all); ++index) {
      const Reading& reading = readings.all[index];
      const bool same_sort =
          (reading.outcome == Outcome::wrong) == (found.suspect.layer == Layer::data);
      if (reading.is_bad() && same_sort &&
          effect_on(found.suspect, reading.path, reading.capped, roster) != Effect::none)
        shared.push_back(index);
    }
    set_aside(shared);
    if (found.suspect.kind != CulpritKind::rail) continue;
    slow_rails_ |= found.suspect.rails;
    // A ring that waits for the slow rail says nothing of the others.
    for (const int index : shared)
      readings.all[index].capped |= count(readings.all[index].path.rails) > 1;
  }
  if (!cases.empty()) return {};

  const auto refuted = [&](const Candidate& candidate) { return scales.is_refuted(candidate); };
  if (parts_explain_it || !refuted(*widest)) return wide;
  for (const Candidate::Hit& hit : widest->explains) slow_under_load.push_back(hit.reading);
  set_aside(slow_under_load);
  return {};
}

// Takes the level that these trials share as the norm, so that a part that is worse still shows.
void Analysis::set_aside(const std::vector<int>& bad) {
  std::map<TrialClass, std::vector<double>> shares;
  for (const int index : bad)
    shares[class_of(readings.all[index].path, roster)].push_back(readings.all[index].share);
  std::map<TrialClass, double> levels;
  for (const auto& [trials, own] : shares) levels[trials] = median(own);
  for (const int index : bad) {
    Reading& reading = readings.all[index];
    if (reading.share >= levels[class_of(reading.path, roster)] * kBelowSharedLevel)
      reading.outcome = Outcome::fast;
  }
}

// Noise and faults are found in turn. The first pass counts every bad trial of the screening as
// noise, so that a noisy cluster is never taken for a quiet one with many faults.
void Analysis::settle_local_faults(std::vector<Candidate> wide_rivals) {
  boundaries.find(readings, roster);
  std::vector<Candidate> candidates = local_candidates(readings, boundaries, roster);
  for (Candidate& rival : wide_rivals) candidates.push_back(std::move(rival));

  std::vector<bool> explained(readings.all.size());
  for (std::size_t i = 0; i < explained.size(); ++i)
    explained[i] = readings.all[i].stage == Stage::confirm;
  for (int pass = 1; pass <= kNoisePasses; ++pass) {
    std::vector<Noise> by_round = estimate_noise(readings, explained, observations.rounds.size());
    noise = {};
    for (std::size_t round = 0; round < by_round.size(); ++round) {
      if (observations.rounds[round].stage == Stage::confirm) continue;
      noise = {std::max(noise.slow, by_round[round].slow),
               std::max(noise.unsteady, by_round[round].unsteady)};
    }
    const bool last = pass == kNoisePasses;
    std::vector<Case> found =
        cover(candidates, Scales(readings, std::move(by_round)), readings, last);
    explained.assign(explained.size(), false);
    for (Case& one : found) {
      // A trial that was aimed at a suspect says nothing of the noise, however the case ends.
      for (const int index : one.bad) {
        explained[index] = one.odds > 0 || (readings.all[index].stage == Stage::confirm &&
                                            index != one.bad.front());
      }
      if (last && !is_faint(one, readings)) cases.push_back(std::move(one));
    }
  }
}

void Analysis::find_cleared_ports() {
  cleared_tx.resize(roster.size());
  cleared_rx.resize(roster.size());
  for (const Reading& reading : readings.all) {
    const Path& path = reading.path;
    if (reading.outcome != Outcome::fast || reading.capped || path.algorithm != Algorithm::ring)
      continue;
    cleared_tx[path.a] |= path.rails;
    cleared_rx[path.b] |= path.rails;
    if (path.shape != Shape::pair) continue;
    cleared_tx[path.b] |= path.rails;
    cleared_rx[path.a] |= path.rails;
  }
  // Halving takes a fast group's word for its members. Pairs measure each NIC more finely.
  if (observations.settings.strategy != Strategy::halves) return;
  for (const RingReading& reading : readings.rings) {
    if (!reading.clears || observations.rounds[reading.ref.round].stage == Stage::sweep) continue;
    for (const NodeId node : reading.ring->nodes) {
      cleared_tx[node] |= reading.rails;
      cleared_rx[node] |= reading.rails;
    }
  }
}

void Analysis::index_cases() {
  cases_at_.resize(roster.size());
  accused_.resize(roster.size());
  for (const Case& open : cases) {
    for (const NodeId node : {open.suspect.node, open.suspect.peer}) {
      if (node >= 0) accused_[node] = true;
    }
    if (open.suspect.node >= 0) cases_at_[open.suspect.node].push_back(&open);
    if (open.suspect.boundary == nullptr) continue;
    for (const NodeId node : open.suspect.boundary->members) cases_at_[node].push_back(&open);
  }
}

int Analysis::rounds_of(Stage stage) const {
  return static_cast<int>(
      std::count_if(observations.rounds.begin(), observations.rounds.end(),
                    [&](const MeasuredRound& round) { return round.stage == stage; }));
}

bool Analysis::is_supported(const Path& path) const {
  return !std::binary_search(unsupported_.begin(), unsupported_.end(), class_of(path, roster));
}

bool Analysis::is_masked(const Path& path, const Case* besides) const {
  const bool waits_for_a_rail = count(path.rails) > 1 && (path.rails & slow_rails_) != 0;
  if (waits_for_a_rail && (besides == nullptr || !besides->suspect.is_wide())) return true;
  const auto spoils = [&](const Case* open) {
    return open != besides && effect_on(open->suspect, path, false, roster) != Effect::none;
  };
  return std::any_of(cases_at_[path.a].begin(), cases_at_[path.a].end(), spoils) ||
         std::any_of(cases_at_[path.b].begin(), cases_at_[path.b].end(), spoils);
}

double Analysis::decisive_odds() const {
  const double confidence = observations.settings.thresholds.confidence;
  return std::log(confidence / (1 - confidence));
}

}  // namespace culprit::search
