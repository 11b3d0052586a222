#include "perftest/pacing.h"

#include <algorithm>
#include <bit>
#include <ctime>
#include <fstream>
#include <thread>
#include <utility>

namespace culprit {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Sleeping for less than this is not possible, so shorter waits are spun.
constexpr Seconds kShortestNap = microseconds(50);
constexpr Seconds kLongestSpin = microseconds(100);
// A nap delays the time stamp of whatever arrives in it, so it must be short beside a sample.
constexpr Seconds kLongestNap = milliseconds(3);

// A thread that waits for its link sleeps most of the time. One that shares a core with its peer
// still sleeps now and then, so the line is drawn well under 1.
constexpr double kSaturatedShare = 0.85;

// The time that this thread has spent on a core, or waiting for one.
Seconds runnable_time() {
  timespec cpu{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
  std::uint64_t ran_ns = 0;
  std::uint64_t queued_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> ran_ns >> queued_ns;
  return std::chrono::seconds(cpu.tv_sec) + std::chrono::nanoseconds(cpu.tv_nsec + queued_ns);
}

}  // namespace

Seconds warm_up_for(Seconds duration) {
  return std::min(duration / 5, Seconds(0.15));
}

RateMeter::RateMeter(Clock::time_point now, std::uint64_t delivered, Seconds duration)
    : stretch_(duration / kSamples),
      origin_(now),
      next_edge_(warm_up_for(duration)),
      last_count_(delivered) {}

void RateMeter::record(Clock::time_point now, std::uint64_t delivered) {
  if (delivered == last_count_) return;
  const Seconds time = now - origin_;
  for (; !done() && next_edge_ < time; next_edge_ += stretch_) {
    const double share = (next_edge_ - last_time_) / (time - last_time_);
    at_edge_.at(edges_passed_++) = last_count_ + share * (delivered - last_count_);
  }
  last_time_ = time;
  last_count_ = delivered;
}

std::vector<Bandwidth> RateMeter::samples() const {
  std::vector<Bandwidth> samples;
  for (std::size_t edge = 1; edge < edges_passed_; ++edge) {
    const double bytes = at_edge_.at(edge) - at_edge_.at(edge - 1);
    samples.push_back(Bandwidth::from_gbytes(bytes / 1e9 / stretch_.count()));
  }
  return samples;
}

Window::Window(Seconds trial_duration)
    : span_(std::clamp(trial_duration / 12, Seconds(0.01), Seconds(0.1))) {}

void Window::add_delivered(Clock::time_point now, std::uint64_t bytes) {
  if (now - span_start_ > span_) {
    span_start_ = now;
    in_span_ = 0;
  }
  in_span_ += bytes;
  bytes_ = std::max(bytes_, in_span_);
}

std::uint32_t Window::message_bytes(Bytes largest) const {
  constexpr std::uint64_t kMessagesInFlight = 32;
  constexpr Bytes kOnePacket = Bytes::kib(4);
  return std::clamp(std::bit_floor(bytes_ / kMessagesInFlight), kOnePacket.count, largest.count);
}

Seconds Window::slack(Bytes limit) const {
  constexpr double kLooksPerWindow = 8;
  return span_ * (static_cast<double>(std::min(bytes_, limit.count)) / bytes_ / kLooksPerWindow);
}

void Backoff::wait(Clock::time_point now, Seconds slack) {
  if (!waiting_) {
    waiting_ = true;
    wait_start_ = now;
  }
  const bool first_nap = slept_ == Seconds(0);
  const Seconds nap = std::max((first_nap ? last_slept_ : slept_) / 2, slack);
  if (first_nap && nap < kShortestNap && now - wait_start_ < kLongestSpin) return;
  if (first_nap) spun_ += now - wait_start_;
  // Only the time asked for is added up, so that a late wake-up cannot lengthen the next nap.
  const Seconds asked = std::clamp(nap, kShortestNap, kLongestNap);
  slept_ += asked;
  std::this_thread::sleep_for(asked);
}

void Backoff::found_work(Clock::time_point now) {
  if (!waiting_) return;
  if (slept_ == Seconds(0)) spun_ += now - wait_start_;
  last_slept_ = std::exchange(slept_, Seconds(0));
  waiting_ = false;
}

ThreadLoad::ThreadLoad(Seconds spun)
    : start_(Clock::now()), busy_at_start_(runnable_time() - spun) {}

bool ThreadLoad::saturated(Seconds spun) const {
  const Seconds busy = runnable_time() - spun - busy_at_start_;
  return busy > kSaturatedShare * Seconds(Clock::now() - start_);
}

}  // namespace culprit
