#include "orchestrator/search/cover.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <unordered_map>

namespace culprit::search {
namespace {

// One slow trial is worth a look; one slow and one fast on the same path are not.
constexpr double kWorthALook = 0.3;
// A rival this far behind needs no trial of its own.
constexpr double kOutOfTheRunning = 12;

constexpr int kSecondThoughts = 2;
constexpr int kNobody = -1;

class Coverer {
 public:
  Coverer(const std::vector<Candidate>& candidates, const Scales& scales, const Readings& readings)
      : candidates_(candidates), scales_(scales), covers_(readings.all.size()) {
    for (int index = 0; index < std::ssize(candidates); ++index) {
      against_.push_back(scales.weight_against(candidates[index]));
      if (!scales.is_refuted(candidates[index])) standing_.push_back(index);
    }
  }

  std::vector<Case> run(bool with_rivals) {
    std::vector<int> chosen = choose(standing_);
    index_by_reading();
    for (int pass = 0; pass < kSecondThoughts; ++pass) {
      for (int& index : chosen) index = reconsider(index);
      std::erase(chosen, kNobody);
      for (const int index : choose(standing_)) chosen.push_back(index);
    }
    for (int& index : chosen) index = drop_if_idle(index);
    std::erase(chosen, kNobody);
    std::vector<Case> cases;
    for (const int index : chosen) {
      mark(index, -1);
      cases.push_back(open_case(index));
      if (with_rivals) find_rivals(cases.back(), index);
      mark(index, +1);
    }
    return cases;
  }

 private:
  // Bad trials that a chosen candidate already explains count neither way.
  double evidence(int index) const {
    double sum = against_[index];
    for (const Candidate::Hit& hit : candidates_[index].explains) {
      if (covers_[hit.reading] == 0) sum += scales_.weight_for(candidates_[index].suspect, hit);
    }
    return sum;
  }

  double odds(int index) const { return evidence(index) + candidates_[index].prior; }

  void mark(int index, int change) {
    for (const Candidate::Hit& hit : candidates_[index].explains) covers_[hit.reading] += change;
  }

  // Greedy: the likeliest first. It marks what it chooses. With `must_pay`, only candidates that
  // beat chance are taken, and their odds are added to it.
  std::vector<int> choose(const std::vector<int>& among, double* must_pay = nullptr) {
    std::priority_queue<std::pair<double, int>> queue;
    for (const int index : among) queue.emplace(odds(index), -index);
    std::vector<int> chosen;
    while (!queue.empty()) {
      const auto [stale, negated] = queue.top();
      queue.pop();
      const int index = -negated;
      if (evidence(index) <= kWorthALook) continue;
      const double now = odds(index);
      if (now < stale) {
        queue.emplace(now, negated);
        continue;
      }
      if (must_pay != nullptr && now <= 0) break;
      if (must_pay != nullptr) *must_pay += now;
      mark(index, +1);
      chosen.push_back(index);
    }
    return chosen;
  }

  // An early choice may be left with nothing that later ones do not explain.
  int drop_if_idle(int index) {
    mark(index, -1);
    if (evidence(index) <= kWorthALook) return kNobody;
    mark(index, +1);
    return index;
  }

  // Given all the other choices, another candidate may now explain this one's trials better.
  int reconsider(int index) {
    if (drop_if_idle(index) == kNobody) return kNobody;
    mark(index, -1);
    int best = index;
    double best_odds = odds(index);
    for (const int other : explainers_of(open_case(index))) {
      const double now = odds(other);
      if (now <= best_odds || evidence(other) <= kWorthALook) continue;
      best = other;
      best_odds = now;
    }
    mark(best, +1);
    return best;
  }

  std::vector<int> explainers_of(const Case& open) {
    std::vector<int> all;
    for (const int reading : open.bad)
      all.insert(all.end(), explainers_[reading].begin(), explainers_[reading].end());
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  void index_by_reading() {
    for (const int index : standing_) {
      for (const Candidate::Hit& hit : candidates_[index].explains)
        explainers_[hit.reading].push_back(index);
    }
  }

  Case open_case(int index) const {
    Case opened{.suspect = candidates_[index].suspect,
                .odds = odds(index),
                .firm_odds = odds(index),
                .contradicts = candidates_[index].contradicts};
    for (const Candidate::Hit& hit : candidates_[index].explains) {
      if (covers_[hit.reading] != 0) continue;
      opened.bad.push_back(hit.reading);
      if (!hit.certain) opened.firm_odds -= scales_.weight_for(opened.suspect, hit);
    }
    std::sort(opened.bad.begin(), opened.bad.end());
    return opened;
  }

  void find_rivals(Case& open, int own) {
    std::vector<int> elsewhere;
    for (const int index : explainers_of(open)) {
      const Suspect& suspect = candidates_[index].suspect;
      const bool here = same_place(suspect, open.suspect);
      if (index == own || evidence(index) <= kWorthALook) continue;
      if (!here) elsewhere.push_back(index);
      const double margin = open.odds - odds(index);
      if (margin < kOutOfTheRunning)
        (here ? open.variants : open.rivals).push_back({{suspect}, margin});
    }

    double together = 0;
    Rival several;
    for (const int index : choose(elsewhere, &together)) {
      mark(index, -1);
      several.suspects.push_back(candidates_[index].suspect);
    }
    several.margin = open.odds - together;
    if (several.suspects.size() > 1 && several.margin < kOutOfTheRunning &&
        !is_sum_of(open.suspect, several)) {
      open.rivals.push_back(std::move(several));
    }
    std::stable_sort(open.rivals.begin(), open.rivals.end(),
                     [](const Rival& a, const Rival& b) { return a.margin < b.margin; });
  }

  // "Each of the node's NICs is slow" is no other explanation than "the node is slow".
  static bool is_sum_of(const Suspect& whole, const Rival& parts) {
    return std::all_of(parts.suspects.begin(), parts.suspects.end(), [&](const Suspect& part) {
      return (whole.kind == CulpritKind::node && part.kind == CulpritKind::nic &&
              part.node == whole.node) ||
             (whole.kind == CulpritKind::fleet && part.kind == CulpritKind::rail);
    });
  }

  const std::vector<Candidate>& candidates_;
  const Scales& scales_;
  std::vector<double> against_;
  std::vector<int> standing_;
  std::vector<int> covers_;  // for each reading, how many chosen candidates explain it
  std::unordered_map<int, std::vector<int>> explainers_;
};

}  // namespace

std::vector<Case> cover(const std::vector<Candidate>& candidates, const Scales& scales,
                        const Readings& readings, bool with_rivals) {
  return Coverer(candidates, scales, readings).run(with_rivals);
}

}  // namespace culprit::search
