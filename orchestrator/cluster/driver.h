#pragma once

#include <functional>
#include <memory>
#include <string>

#include "orchestrator/cluster/cluster.h"

namespace culprit {

struct DriverOptions {
  std::string command;  // for the shell
  Seconds init_timeout{300};
  // Called at least ten times a second while waiting. It may throw, to end the wait.
  std::function<void()> while_waiting;
};

// Starts a program that speaks the protocol in docs/driver.md, and reads its inventory. This, and
// each round, throws CutShort with the offence if the driver breaks the protocol.
std::unique_ptr<Cluster> start_driver(const DriverOptions& options);

}  // namespace culprit
