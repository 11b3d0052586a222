#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/evidence.h"
#include "orchestrator/job/job_cluster.h"

namespace culprit {

// Has each node of a job inspect itself. From the second look on, counters show their growth.
class Inspector {
 public:
  // `root` is the folder under which a node finds sys/ and proc/.
  explicit Inspector(std::string root = "/") : root_(std::move(root)) {}

  // Gives nothing for a node that is lost, or whose inspection hung or failed.
  const std::vector<std::optional<NodeEvidence>>& look(Job& job, const Census& census);

 private:
  std::string root_;
  std::vector<std::optional<NodeEvidence>> latest_;
  Clock::time_point looked_;
};

}  // namespace culprit
