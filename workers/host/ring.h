#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "perftest/pipe.h"
#include "workers/host/ring_schedule.h"
#include "workers/host/sums.h"

namespace culprit {

// One member of a pipelined ring all-reduce, on one rail. Every member makes the same
// calls, with the same sizes.
class Ring {
 public:
  // The shape of a pipe that serves all-reduces of up to this size.
  static PipeShape shape_for(Bytes largest, Seconds trial_duration);

  Ring(std::unique_ptr<Pipe> pipe, RingSchedule schedule, Bytes largest, std::uint32_t seed,
       const Sums& sums);

  Pipe& pipe() const { return *pipe_; }
  void all_reduce(Bytes size, std::uint64_t iterations, Deadline deadline);
  // Runs all-reduces of the largest size back to back, and samples the rate at which data
  // arrives, which is the bus bandwidth. It ends by the clock, so it must be the last call.
  std::vector<Bandwidth> sustain(Seconds duration, Deadline deadline);

  std::uint64_t wrong_sums() const { return wrong_; }

 private:
  void begin(std::uint64_t chunk, std::uint64_t laps);
  bool send_first_chunk();
  bool relay();
  std::uint32_t place_of(std::uint64_t lap, int chunk, std::uint64_t offset) const;

  std::unique_ptr<Pipe> pipe_;
  Sums sums_;
  RingSchedule schedule_;
  std::uint64_t longest_chunk_;  // like all lengths below, in elements
  std::uint32_t seed_;
  std::uint64_t wrong_ = 0;

  // The laps in progress.
  std::uint64_t chunk_ = 0;
  std::uint64_t laps_ = 0;
  std::uint64_t first_sent_ = 0;
  std::uint64_t lap_ = 0;
  int step_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace culprit
