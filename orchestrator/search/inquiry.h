#pragma once

#include <cstdint>
#include <vector>

#include "orchestrator/search/witnesses.h"

namespace culprit::search {

// A steady fault slows each trial of a sort by the same, and chance does not.
bool disagree_on_how_slow(const Case& open, const Readings& readings);

// What is still to be learnt about one case, and which trials would teach it.
//
// The explanations are the case's suspect, chance, its rivals and its variants. Each predicts that
// a trial goes badly, goes well, or may do either. A trial is worth running where two of them
// that are still close predict opposite things.
class Inquiry {
 public:
  Inquiry(const Analysis& analysis, const Case& open, const RoundBuilder& round);

  // Adds the most telling trials that fit, and returns them.
  std::vector<Path> fill(RoundBuilder& round);

  // Whether the suspect is guilty beyond chance, and has had its witnesses.
  bool beats_chance() const;
  // The rivals that are too close to rule out.
  std::vector<const Rival*> standing_rivals() const;

 private:
  using Explanations = std::uint64_t;  // a bit for each; the suspect is bit 0, and chance bit 1

  struct Option {
    Path path;
    Explanations bad = 0;
    Explanations well = 0;
    int times_run = 0;
  };

  void add_explanation(const std::vector<Suspect>& suspects, double margin, double needed);
  Option predict(const Path& path) const;
  static Explanations opposing_suspect(const Option& option);
  int worth(const Option& option) const;
  void take(const Option& option);

  const Analysis& analysis_;
  const Case& case_;
  Witnesses witnesses_;
  int aimed_bad_ = 0;
  double odds_needed_ = 0;  // against chance
  std::vector<std::vector<Suspect>> explanations_;
  std::vector<double> shortfall_;    // for each: the odds that the suspect has yet to gain on it
  Explanations close_ = 0;           // those that one trial could put in the lead
  std::vector<Explanations> split_;  // for each: those that this round already tells it from
  std::vector<Option> options_;
};

}  // namespace culprit::search
