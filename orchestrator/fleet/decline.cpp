#include "orchestrator/fleet/decline.h"

#include <algorithm>
#include <cmath>

#include "common/statistics.h"

namespace culprit::fleet {
namespace {

// One low reading is a bad night. This many in a row, out of many thousand parts, are not chance.
constexpr std::size_t kLatestReadings = 3;
// The fewest readings that can stand for a part's past.
constexpr std::size_t kEarliestReadings = 2;
// A part that has held its speed for a quarter of nightly sweeps is no longer declining.
constexpr std::size_t kLongestMemory = 90;
// Healthy parts differ by 1 or 2%, and so do their partners from night to night.
constexpr double kLeastFall = 0.03;
// On a noisier fleet, a fall must be this many standard deviations of a reading.
constexpr double kLeastFallInDeviations = 3.5;
// A step this large from one reading to the next is a failure, which the search names.
constexpr double kSuddenStep = 0.10;

// The part's recent readings, less those of nights on which it failed outright.
std::vector<double> trend_of(const Part& part) {
  std::vector<double> shares;
  double level = 1;
  for (const Point point : part.readings) {
    if (point.share < level - kSuddenStep) continue;
    shares.push_back(point.share);
    level = std::min<double>(point.share, 1);
  }
  if (shares.size() > kLongestMemory) shares.erase(shares.begin(), shares.end() - kLongestMemory);
  return shares;
}

// From the steps between one reading and the next, which a slow trend hardly changes.
double scatter_of(const History& history, CulpritKind kind) {
  constexpr double kMedianStepInDeviations = 0.954;  // of the difference of two normal values
  // Below this many parts, those that decline could set the figure themselves.
  constexpr std::size_t kFewestParts = 4;
  std::vector<double> typical_steps;
  for (const Part& part : history.parts) {
    if (part.place.kind != kind) continue;
    const std::vector<double> shares = trend_of(part);
    std::vector<double> steps;
    for (std::size_t i = 1; i < shares.size(); ++i)
      steps.push_back(std::abs(shares[i] - shares[i - 1]));
    if (!steps.empty()) typical_steps.push_back(median(steps));
  }
  return typical_steps.size() < kFewestParts ? 0 : median(typical_steps) / kMedianStepInDeviations;
}

std::optional<Decline> decline_of(const Part& part, double least_fall) {
  const std::vector<double> shares = trend_of(part);
  if (part.replaced || shares.size() < kEarliestReadings + kLatestReadings) return {};
  const std::size_t earliest = std::max(kEarliestReadings, shares.size() / 3);
  const auto past = median<double>({shares.begin(), shares.begin() + static_cast<long>(earliest)});
  const std::vector<double> latest(shares.end() - kLatestReadings, shares.end());
  if (std::ranges::max(latest) > std::min(past, 1.0) - least_fall) return {};
  return Decline{&part, past, median(latest), shares.size()};
}

}  // namespace

std::vector<Decline> declining_parts(const History& history) {
  std::vector<Decline> declines;
  for (const CulpritKind kind : {CulpritKind::nic, CulpritKind::rank}) {
    const double least_fall =
        std::max(kLeastFall, kLeastFallInDeviations * scatter_of(history, kind));
    for (const Part& part : history.parts) {
      if (part.place.kind != kind) continue;
      if (const auto decline = decline_of(part, least_fall)) declines.push_back(*decline);
    }
  }
  std::ranges::stable_sort(declines, {}, [](const Decline& fall) { return fall.to - fall.from; });
  return declines;
}

}  // namespace culprit::fleet
