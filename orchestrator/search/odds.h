#pragma once

#include <vector>

#include "orchestrator/search/candidates.h"

namespace culprit::search {

// Odds are natural logarithms throughout, so that evidence adds up.

// How often a trial goes badly with no part at fault.
struct Noise {
  double slow = 0.01;
  double unsteady = 0.02;
};

// The noise of each round, from the trials that `explained` does not cover. A round in which the
// controls stumbled then counts for little.
std::vector<Noise> estimate_noise(const Readings& readings, const std::vector<bool>& explained,
                                  std::size_t rounds);

// Weighs candidates against chance.
class Scales {
 public:
  Scales(const Readings& readings, std::vector<Noise> noise)
      : readings_(readings), noise_(std::move(noise)) {}

  // How much likelier a bad trial is with this fault than with none.
  double weight_for(const Suspect& suspect, Candidate::Hit hit) const;
  // The sum over the trials that contradict it. It is negative.
  double weight_against(const Candidate& candidate) const;
  // Whether the trials that were aimed at it went well. Those outrank any amount of screening,
  // whose trials ran at one moment and may share one passing cause.
  bool is_refuted(const Candidate& candidate) const;

 private:
  const Readings& readings_;
  std::vector<Noise> noise_;
};

// About what one trial that tells two explanations apart is worth.
constexpr double kTrialWeight = 4.6;

}  // namespace culprit::search
