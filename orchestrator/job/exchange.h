#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "orchestrator/job/job.h"

namespace culprit {

// The orders of one Job::carry_out, and their replies so far.
class Job::Exchange {
 public:
  explicit Exchange(const std::vector<Order>& orders);

  void take(const Json& replies);
  void fail_orders_of(const std::function<bool(int rank)>& is_lost, const std::string& message);
  // Stops waiting for what is no longer worth it. Returns whether nothing is left to wait for.
  bool settle();
  std::vector<Reply> release() { return std::move(replies_); }

 private:
  void record(std::size_t index, Reply reply);

  const std::vector<Order>& orders_;
  std::vector<Reply> replies_;
  std::unordered_map<std::uint64_t, std::size_t> awaited_;            // an order's index, by its id
  std::unordered_map<std::size_t, std::vector<std::size_t>> groups_;  // those without a failure
  std::multimap<Deadline, std::vector<std::size_t>> giving_up_;
};

}  // namespace culprit
