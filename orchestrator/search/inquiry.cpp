#include "orchestrator/search/inquiry.h"

#include <algorithm>

#include "orchestrator/search/path_pool.h"

namespace culprit::search {
namespace {

constexpr int kSuspectBit = 0;
constexpr int kChanceBit = 1;
constexpr std::size_t kMostExplanations = 64;
// The screening only raises suspicion. This many trials aimed at a suspect must go badly too.
constexpr int kLeastAimedBad = 2;
// 20 to 1 settles how a part fails, since the part to replace is the same either way.
constexpr double kVariantOdds = 3;
// 10 to 1 settles it against a rival that no trial can tell from it, such as two faults for one.
constexpr double kOddsWithoutATrial = 2.3;
constexpr double kAgreeingShare = 0.92;
// A witness comes first, then the suspect against the rest, then the rest among themselves.
constexpr int kWitnessWorth = 1 << 12;
constexpr int kSuspectWorth = 4;

}  // namespace

bool disagree_on_how_slow(const Case& open, const Readings& readings) {
  std::map<Shape, std::pair<double, double>> ranges;
  for (const int index : open.bad) {
    const Reading& reading = readings.all[index];
    if (reading.outcome != Outcome::slow) continue;
    auto& [least, most] =
        ranges.try_emplace(reading.path.shape, reading.share, reading.share).first->second;
    least = std::min(least, reading.share);
    most = std::max(most, reading.share);
    if (least < most * kAgreeingShare) return true;
  }
  return false;
}

Inquiry::Inquiry(const Analysis& analysis, const Case& open, const RoundBuilder& round)
    : analysis_(analysis), case_(open), witnesses_(analysis, open) {
  for (const int index : open.bad)
    aimed_bad_ += analysis.readings.all[index].stage == Stage::confirm ? 1 : 0;
  const double decisive = analysis.decisive_odds();
  add_explanation({open.suspect}, 0, 0);
  odds_needed_ = decisive + (disagree_on_how_slow(open, analysis.readings) ? kTrialWeight : 0);
  add_explanation(
      {}, open.firm_odds,
      std::max(odds_needed_, open.firm_odds + (kLeastAimedBad - aimed_bad_) * kTrialWeight));
  // Each close explanation gets a trial under which it would show.
  close_ |= only(kChanceBit);
  for (const Rival& rival : open.rivals) add_explanation(rival.suspects, rival.margin, decisive);
  for (const Rival& variant : open.variants)
    add_explanation(variant.suspects, variant.margin, kVariantOdds);
  split_.resize(explanations_.size());
  for (const Path& path : path_pool(analysis, open, round)) options_.push_back(predict(path));
}

void Inquiry::add_explanation(const std::vector<Suspect>& suspects, double margin, double needed) {
  if (explanations_.size() == kMostExplanations) return;
  if (margin < kVariantOdds) close_ |= only(static_cast<int>(explanations_.size()));
  explanations_.push_back(suspects);
  shortfall_.push_back(needed - margin);
}

Inquiry::Option Inquiry::predict(const Path& path) const {
  Option option{.path = path};
  const bool capped =
      path.shape == Shape::pair && analysis_.arithmetic.is_capped_inside(path.a, path.rails);
  for (int i = 0; i < std::ssize(explanations_); ++i) {
    Effect effect = Effect::none;
    for (const Suspect& suspect : explanations_[i])
      effect = std::max(effect, effect_on(suspect, path, capped, analysis_.roster));
    if (effect == Effect::certain) option.bad |= only(i);
    if (effect == Effect::none) option.well |= only(i);
  }
  option.times_run =
      analysis_.count_at(path.a, [&](const Reading& reading) { return reading.path == path; });
  return option;
}

Inquiry::Explanations Inquiry::opposing_suspect(const Option& option) {
  if (has(option.bad, kSuspectBit)) return option.well;
  return has(option.well, kSuspectBit) ? option.bad : 0;
}

int Inquiry::worth(const Option& option) const {
  int worth = witnesses_.wants(option.path) ? kWitnessWorth : 0;
  for (Explanations rest = opposing_suspect(option); rest != 0; rest &= rest - 1) {
    if (shortfall_[lowest(rest)] > 0) worth += kSuspectWorth;
  }
  for (Explanations rest = option.bad & close_; rest != 0; rest &= rest - 1) {
    worth += count(option.well & close_ & ~split_[lowest(rest)]);
  }
  return worth;
}

void Inquiry::take(const Option& option) {
  witnesses_.add(option.path);
  for (const int other : each(opposing_suspect(option))) shortfall_[other] -= kTrialWeight;
  for (const int i : each(option.bad)) split_[i] |= option.well;
  for (const int i : each(option.well)) split_[i] |= option.bad;
}

std::vector<Path> Inquiry::fill(RoundBuilder& round) {
  std::vector<Path> chosen;
  const auto is_needed = [&](const Option& option) {
    const std::vector<int> opposed = each(opposing_suspect(option));
    return witnesses_.wants(option.path) ||
           std::ranges::any_of(opposed, [&](int other) { return shortfall_[other] > 0; });
  };
  if (std::ranges::none_of(options_, is_needed)) return chosen;
  while (true) {
    std::erase_if(options_, [&](const Option& option) { return !round.fits(option.path); });
    const Option* best = nullptr;
    std::pair best_merit(0, 0);
    for (const Option& option : options_) {
      const std::pair merit(worth(option), -option.times_run);
      if (merit <= best_merit) continue;
      best = &option;
      best_merit = merit;
    }
    if (best == nullptr) return chosen;
    round.add(best->path);
    take(*best);
    chosen.push_back(best->path);
  }
}

bool Inquiry::beats_chance() const {
  return case_.firm_odds >= odds_needed_ && aimed_bad_ >= kLeastAimedBad &&
         std::ranges::none_of(options_,
                              [&](const Option& option) { return witnesses_.wants(option.path); });
}

std::vector<const Rival*> Inquiry::standing_rivals() const {
  Explanations testable = 0;
  for (const Option& option : options_) testable |= opposing_suspect(option);
  std::vector<const Rival*> standing;
  for (std::size_t i = 0; i < case_.rivals.size(); ++i) {
    const std::size_t bit = kChanceBit + 1 + i;
    const bool trial_could_tell = bit >= kMostExplanations || has(testable, static_cast<int>(bit));
    if (case_.rivals[i].margin <
        (trial_could_tell ? analysis_.decisive_odds() : kOddsWithoutATrial)) {
      standing.push_back(&case_.rivals[i]);
    }
  }
  return standing;
}

}  // namespace culprit::search
