#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orchestrator/cli/command.h"

namespace culprit {

// What a command line asks for: a command with its flags set, or else a text such as the help.
struct Invocation {
  std::unique_ptr<Command> command;
  Flags flags;
  std::string text;
};

// `words` are those after the program's name. Throws BadInput.
Invocation parse_command_line(const std::vector<CommandEntry>& table,
                              std::vector<std::string> words);

}  // namespace culprit
