#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "workers/agent/spawner.h"

namespace culprit {

// An agent's hold on one probe. Nothing here waits for the probe, which may be hung.
class ProbeProcess {
 public:
  ProbeProcess(Spawner& spawner, const Environment& env);  // throws CannotRun

  void send(const std::string& line);
  std::vector<std::string> receive();  // the lines that have come
  void add_waits(std::vector<pollfd>& waits) const;

  void kill();
  bool usable() const { return static_cast<bool>(socket_); }  // neither killed nor crashed
  // How it ended; nothing while the kernel still has it.
  const std::optional<std::string>& ending();

  pid_t pid() const { return pid_; }
  std::string take_output();  // what it has printed since last asked

 private:
  void keep_output();

  Spawner& spawner_;
  pid_t pid_ = -1;
  UniqueFd socket_;
  UniqueFd output_pipe_;
  std::string received_;
  std::string output_;
  std::optional<std::string> ending_;
};

}  // namespace culprit
