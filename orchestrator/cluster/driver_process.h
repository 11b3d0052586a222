#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "common/unique_fd.h"
#include "common/units.h"

namespace culprit {

// A shell command that trades lines on its standard input and output. It ends, with all that it
// started, when this is destroyed.
class DriverProcess {
 public:
  DriverProcess(const std::string& command, std::function<void()> while_waiting);
  DriverProcess(const DriverProcess&) = delete;
  DriverProcess& operator=(const DriverProcess&) = delete;
  ~DriverProcess();

  // Sends the request while waiting for a line that is not blank. Gives nothing at the deadline.
  // Throws CutShort if the output ends or the line is too long.
  std::optional<std::string> exchange(std::string_view request, Deadline deadline);

 private:
  void send_some(std::string_view& request);
  void receive_some();
  std::optional<std::string> take_line();
  // How it ended, if it does so within the wait. It stays a zombie, which keeps its id ours.
  std::optional<std::string> ending(Seconds wait) const;

  std::function<void()> while_waiting_;
  pid_t pid_ = -1;
  UniqueFd input_;
  UniqueFd output_;
  std::string received_;
  std::size_t searched_ = 0;  // no line ends before here
};

}  // namespace culprit
