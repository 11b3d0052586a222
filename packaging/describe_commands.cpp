// Fills the line that holds "%COMMANDS%" in a template with the commands and their flags.
#include <fstream>
#include <iostream>

#include "orchestrator/cli/command.h"

namespace culprit {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : std::string(1, c);
  return escaped;
}

std::string man_section(const CommandEntry& entry, const Flags& flags) {
  std::string usage = "culprit " + entry.name;
  std::string list;
  for (const Flag& flag : flags.all()) {
    if (flag.help.empty()) continue;
    if (flag.positional()) usage += ' ' + flag.names + (flag.repeats ? "..." : "");
    list += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(flag.names), roff(flag.value_name),
                        roff(flag.help));
  }
  return fmt::format(".SS {}\n{}.\n{}", roff(usage), roff(entry.summary), list);
}

// In the form that completion.bash reads.
std::string completion_line(const CommandEntry& entry, const Flags& flags) {
  std::vector<std::string> words{"--help"};
  for (const Flag& flag : flags.all()) {
    if (flag.help.empty() || flag.positional()) continue;
    words.push_back(flag.long_name() + (flag.value_name.empty() ? "" : "=" + flag.value_name));
  }
  return fmt::format("    [{}]='{}'\n", entry.name, join(words, " "));
}

void fill(std::string_view kind, std::istream& input) {
  for (std::string line; std::getline(input, line);) {
    if (line.find("%COMMANDS%") == std::string::npos) {
      std::cout << line << '\n';
      continue;
    }
    for (const CommandEntry& entry : command_table()) {
      Flags flags;
      const auto command = entry.make();
      command->declare(flags);
      std::cout << (kind == "man" ? man_section(entry, flags) : completion_line(entry, flags));
    }
  }
}

}  // namespace
}  // namespace culprit

int main(int argc, char** argv) {
  std::ifstream input(argc == 3 ? argv[2] : "");
  if (!input) {
    std::cerr << "usage: describe_commands man|bash TEMPLATE\n";
    return 2;
  }
  culprit::fill(argv[1], input);
  return 0;
}
