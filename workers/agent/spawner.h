#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/json.h"
#include "common/trial.h"
#include "common/unique_fd.h"

namespace culprit {

// A small process that starts probes. It is forked before MPI_Init, so that a probe inherits none
// of MPI's memory, threads or descriptors. The kernel kills it when the rank ends, and kills the
// probes when it does.
class Spawner {
 public:
  // `command` starts a probe: the program's path, then its arguments from the zeroth on.
  explicit Spawner(const std::vector<std::string>& command);
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  // `orders` becomes the probe's standard input and `output` its standard output. Each of these
  // throws CannotRun if the spawner does not answer.
  pid_t start(const Environment& env, int orders, int output);
  void kill(pid_t probe);
  // How the probe ended; nothing while it lives. It does not wait, and tells only once.
  std::optional<std::string> ending(pid_t probe);

 private:
  Json request(const Json& message, const std::vector<int>& fds = {});

  pid_t pid_ = -1;
  UniqueFd socket_;
};

}  // namespace culprit
