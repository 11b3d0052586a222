#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "perftest/queue_pair.h"

namespace culprit {

// Keeps RDMA writes in flight on several queue pairs. Each writes one source buffer to a slot of
// its own at the peer, over and over. post() and reap() allocate nothing and make no system call.
class WriteLoop {
 public:
  struct Route {
    std::uint64_t source = 0;
    std::uint32_t source_key = 0;
    std::uint64_t first_slot = 0;
    std::uint64_t slot_size = 0;
    std::uint32_t slot_key = 0;
  };
  struct Load {
    std::uint32_t message_bytes = 0;
    std::uint32_t depth = 1;  // on each queue pair
    // Asking for fewer completions lets small messages go faster. At most `depth`.
    std::uint32_t writes_per_completion = 1;
    std::uint64_t most_writes = std::numeric_limits<std::uint64_t>::max();  // on each queue pair
  };
  struct Lane {
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    std::uint64_t bytes = 0;  // completed
  };

  WriteLoop(std::span<const QueuePair> pairs, const CompletionQueue& completions,
            const Route& route);

  // Fills each queue pair up to the load's depth.
  void post(const Load& load);
  // Returns the bytes that the peer has acknowledged since the last call.
  std::uint64_t reap();

  bool drained() const { return outstanding_ == 0; }
  std::span<const Lane> lanes() const { return lanes_; }

 private:
  // Requests go to the adapter in chains, which cost one doorbell each.
  static constexpr std::size_t kLongestChain = 32;

  void post_chain(std::size_t lane, std::uint32_t writes, const Load& load);

  std::span<const QueuePair> pairs_;
  const CompletionQueue& completions_;
  Route route_;
  std::vector<Lane> lanes_;
  std::uint64_t outstanding_ = 0;
  ibv_sge source_{};
  std::array<ibv_send_wr, kLongestChain> chain_{};
  std::array<ibv_wc, 64> reaped_{};
};

}  // namespace culprit
