#include "orchestrator/job/roll.h"

#include <algorithm>

namespace culprit {

Patience Patience::for_ranks(int ranks) {
  // Pings take a tenth of the coordinator's time at most.
  const Seconds ping_every = std::max(Seconds(0.25), Seconds(0.00025) * ranks);
  // An agent never blocks, so this is far beyond any pause of a live one, even under load.
  const Seconds silence = Seconds(8) + Seconds(0.001) * ranks;
  return {
      .hello = Seconds(20) + Seconds(0.005) * ranks, .ping_every = ping_every, .silence = silence};
}

void Roll::heard_from(int rank) {
  const auto entry = unanswered_since_.find(rank);
  if (entry != unanswered_since_.end()) entry->second.reset();
}

std::vector<int> Roll::due_pings(Clock::time_point now) {
  constexpr Seconds kLongestListen{0.25};
  listened_ += std::min<Seconds>(now - last_listened_.value_or(now), kLongestListen);
  last_listened_ = now;
  std::vector<int> due;
  if (listened_ < next_pings_) return due;
  next_pings_ = listened_ + ping_every_;
  for (auto& [rank, since] : unanswered_since_) {
    if (since) continue;
    since = listened_;
    due.push_back(rank);
  }
  return due;
}

std::vector<int> Roll::silent_for(Seconds time) const {
  std::vector<int> silent;
  for (const auto& [rank, since] : unanswered_since_) {
    if (since && listened_ - *since >= time) silent.push_back(rank);
  }
  return silent;
}

}  // namespace culprit
