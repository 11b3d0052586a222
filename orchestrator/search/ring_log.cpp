#include "orchestrator/search/ring_log.h"

#include <algorithm>

namespace culprit::search {

Group Group::part(std::size_t first, std::size_t last) const {
  return with({nodes.begin() + static_cast<std::ptrdiff_t>(first),
               nodes.begin() + static_cast<std::ptrdiff_t>(last)});
}

RingLog::RingLog(const Readings& readings) {
  for (const RingReading& reading : readings.rings) {
    log_[{reading.ring->nodes, reading.rails, reading.ring->algorithm}].push_back(&reading);
  }
}

const std::vector<const RingReading*>& RingLog::readings(const Group& group) const {
  static const std::vector<const RingReading*> none;
  const auto found = log_.find(group);
  return found == log_.end() ? none : found->second;
}

Standing RingLog::standing(const Group& group) const {
  const std::vector<const RingReading*>& all = readings(group);
  if (all.empty()) return Standing::untried;
  const auto fine = std::ranges::count(all, Outcome::fast, &RingReading::outcome);
  const auto unjudged = std::ranges::count(all, Outcome::unjudged, &RingReading::outcome);
  const auto bad = std::ssize(all) - fine - unjudged;
  // Wrong sums are never chance.
  if (std::ranges::count(all, Outcome::wrong, &RingReading::outcome) > 0) return Standing::bad;
  if (fine > bad) return Standing::fine;
  if (bad > fine && bad > 1) return Standing::bad;
  return bad == 0 || unjudged > 1 ? Standing::unjudged : Standing::doubtful;
}

Speed range_of(const std::vector<const RingReading*>& readings) {
  Speed range;
  for (const RingReading* reading : readings) {
    const Speed& speed = reading->speed;
    if (speed.best <= Bandwidth()) continue;
    range.worst = range.best > Bandwidth() ? std::min(range.worst, speed.worst) : speed.worst;
    range.best = std::max(range.best, speed.best);
  }
  return range;
}

}  // namespace culprit::search
