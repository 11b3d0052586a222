#include "orchestrator/search/odds.h"

#include <algorithm>
#include <cmath>

namespace culprit::search {
namespace {

// The chance of each outcome under a fault.
struct Signature {
  double fast;
  double unsteady;
  double slow;
  double failed;
};
constexpr Signature kSteadyFault{.fast = 0.005, .unsteady = 0.03, .slow = 0.97, .failed = 0.97};
constexpr Signature kIntermittentFault{.fast = 0.15, .unsteady = 0.75, .slow = 0.03, .failed = 0.2};
constexpr double kChanceOfMarginal = 0.3;  // for a fault near the line
constexpr double kChanceIfPossible = 0.25;
constexpr double kWrongByChance = 1e-4;

constexpr int kBadForEachGood = 5;

// No cluster is taken to be quieter than this.
constexpr double kLeastNoise = 0.005;
// How many trials the assumed noise counts for in a run, and the run's noise in a round.
constexpr double kAssumedNoiseTrials = 40;
constexpr double kRunNoiseTrials = 6;

const Signature& signature_of(const Suspect& suspect) {
  return suspect.intermittent ? kIntermittentFault : kSteadyFault;
}

struct NoiseTally {
  double trials = 0;
  double slow = 0;
  double unsteady = 0;

  void add(Outcome outcome) {
    ++trials;
    if (outcome == Outcome::unsteady) ++unsteady;
    if (outcome == Outcome::slow || outcome == Outcome::failed) ++slow;
  }

  Noise blended_with(Noise other, double weight) const {
    return {std::max(kLeastNoise, (slow + other.slow * weight) / (trials + weight)),
            std::max(kLeastNoise, (unsteady + other.unsteady * weight) / (trials + weight))};
  }
};

}  // namespace

std::vector<Noise> estimate_noise(const Readings& readings, const std::vector<bool>& explained,
                                  std::size_t rounds) {
  NoiseTally run;
  std::vector<NoiseTally> tallies(rounds);
  for (std::size_t i = 0; i < readings.all.size(); ++i) {
    const Reading& reading = readings.all[i];
    if (explained[i] || reading.outcome == Outcome::unjudged) continue;
    run.add(reading.outcome);
    tallies[reading.ref.round].add(reading.outcome);
  }
  const Noise usual = run.blended_with({}, kAssumedNoiseTrials);
  std::vector<Noise> noise;
  noise.reserve(rounds);
  for (const NoiseTally& tally : tallies) {
    const Noise own = tally.blended_with(usual, kRunNoiseTrials);
    noise.push_back({std::max(own.slow, usual.slow), std::max(own.unsteady, usual.unsteady)});
  }
  return noise;
}

double Scales::weight_for(const Suspect& suspect, Candidate::Hit hit) const {
  const Reading& reading = readings_.all[hit.reading];
  const Signature& fault = signature_of(suspect);
  const Noise& noise = noise_[reading.ref.round];
  double ratio = fault.slow / noise.slow;
  if (reading.outcome == Outcome::unsteady) ratio = fault.unsteady / noise.unsteady;
  if (reading.outcome == Outcome::failed) ratio = fault.failed / noise.slow;
  if (reading.outcome == Outcome::wrong) ratio = fault.failed / kWrongByChance;
  return hit.certain ? std::log(ratio) : std::max(0.0, std::log(ratio * kChanceIfPossible));
}

double Scales::weight_against(const Candidate& candidate) const {
  const double clear = std::log(signature_of(candidate.suspect).fast);
  const double marginal = std::log(kChanceOfMarginal);
  double weight = 0;
  for (const int index : candidate.contradicts)
    weight += readings_.all[index].marginal ? marginal : clear;
  return weight;
}

bool Scales::is_refuted(const Candidate& candidate) const {
  const auto aimed = [&](int index) { return readings_.all[index].stage == Stage::confirm; };
  const auto good =
      std::count_if(candidate.contradicts.begin(), candidate.contradicts.end(), aimed);
  const auto bad =
      std::count_if(candidate.explains.begin(), candidate.explains.end(),
                    [&](const Candidate::Hit& hit) { return hit.certain && aimed(hit.reading); });
  if (candidate.suspect.intermittent) return good >= 4 + 3 * bad;
  // A steady fault has no good moments, however many trials it seems to spoil.
  const auto clearly_good = std::ranges::count_if(candidate.contradicts, [&](int index) {
    return aimed(index) && !readings_.all[index].marginal;
  });
  const auto went_well_before = [&](int index) {
    const Reading& again = readings_.all[index];
    return aimed(index) && !again.marginal &&
           std::ranges::any_of(candidate.contradicts, [&](int other) {
             return other < index && !readings_.all[other].marginal &&
                    readings_.all[other].path == again.path;
           });
  };
  if (!candidate.suspect.is_wide() && std::ranges::any_of(candidate.contradicts, went_well_before))
    return true;
  return (good >= 2 && good > bad) || (clearly_good >= 2 && kBadForEachGood * clearly_good > bad);
}

}  // namespace culprit::search
