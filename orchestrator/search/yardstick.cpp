#include "orchestrator/search/yardstick.h"

#include <algorithm>

#include "common/statistics.h"

namespace culprit::search {
namespace {

// A sample this far below the trial's best is a drop, and not scatter.
constexpr double kDropShare = 0.75;
constexpr double kWidestTolerance = 0.4;
// The lines stand this share of the tolerance to either side of it.
constexpr double kMarginalBand = 0.2;
// Classes over the same NICs differ by less than this. A few trials are trusted less.
constexpr double kRelatedShare = 0.88;
constexpr double kRelatedShareOfFew = 0.97;
constexpr std::size_t kFewPeers = 4;
constexpr std::size_t kPeersToShowScatter = 16;

}  // namespace

bool drops(const Speed& speed) {
  return speed.worst < speed.best * kDropShare;
}

bool is_unsteady(const Speed& speed, Bandwidth line) {
  return speed.best >= line && speed.worst < line && drops(speed);
}

Outcome outcome_of_failure(Status status) {
  if (status == Status::unsupported) return Outcome::unjudged;
  return status == Status::wrong ? Outcome::wrong : Outcome::failed;
}

void Yardstick::grade(Reading& reading, Bandwidth ceiling) const {
  const double efficiency = reading.speed.typical / ceiling;
  reading.share = efficiency / healthy;
  if (is_unsteady(reading.speed, ceiling * slow_line)) {
    reading.outcome = Outcome::unsteady;
    reading.share = reading.speed.worst / ceiling / healthy;
  } else {
    reading.outcome = efficiency < slow_line ? Outcome::slow : Outcome::fast;
    reading.marginal = reading.outcome == Outcome::fast && efficiency < fast_line;
  }
}

void Peers::add(const Result& result, Bandwidth ceiling) {
  const Bandwidth typical = median(result.samples);
  if (typical <= Bandwidth()) return;
  efficiencies.push_back(typical / ceiling);
  if (drops(speed_of(result))) return;
  swings.push_back(quantile(result.samples, 0.75) / typical -
                   quantile(result.samples, 0.25) / typical);
}

std::optional<double> Peers::level() const {
  if (efficiencies.empty()) return {};
  // The upper quartile finds the healthy group, whose middle is then the fairer level.
  const double least = quantile(efficiencies, 0.75) * kRelatedShare * (1 + kMarginalBand / 4);
  std::vector<double> healthy;
  std::copy_if(efficiencies.begin(), efficiencies.end(), std::back_inserter(healthy),
               [&](double efficiency) { return efficiency >= least; });
  return median(healthy);
}

// Scatter is read from the top of the range and from within trials, where faults do not reach.
double Peers::tolerance(const Thresholds& thresholds) const {
  double scatter = swings.empty() ? 0 : 1.5 * median(swings);
  if (efficiencies.size() >= kPeersToShowScatter) {
    scatter =
        std::max(scatter, 4 * (quantile(efficiencies, 0.9) / quantile(efficiencies, 0.75) - 1));
  }
  return std::max(thresholds.peer_tolerance, std::min(scatter, kWidestTolerance));
}

Yardstick make_yardstick(const Peers& peers, std::optional<double> related, bool rate_known,
                         const Thresholds& thresholds) {
  const double tolerance = peers.tolerance(thresholds);
  double level = peers.level().value_or(related.value_or(thresholds.ring_efficiency));
  const double trusted = peers.efficiencies.size() < kFewPeers ? kRelatedShareOfFew : kRelatedShare;
  if (related && level < *related * trusted) level = *related;

  if (rate_known && level < thresholds.wire_floor) {
    // The peers are slow themselves. The line keeps clear of them, so that they all read alike.
    const double line = std::max(
        thresholds.wire_floor, std::min(level * (1 + tolerance / 2), thresholds.wire_floor * 1.05));
    return {thresholds.ring_efficiency, line, line};
  }
  return {level, level * (1 - tolerance * (1 + kMarginalBand)),
          level * (1 - tolerance * (1 - kMarginalBand))};
}

}  // namespace culprit::search
