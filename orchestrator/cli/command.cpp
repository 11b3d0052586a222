#include "orchestrator/cli/command.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace culprit {

// Each is defined in the file that has the command's name.

std::vector<CommandEntry> command_table() {
  return {};
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw CannotRun(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

}  // namespace culprit
