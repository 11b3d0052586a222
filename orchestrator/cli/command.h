#pragma once

#include <array>
#include <functional>

#include "common/errors.h"

namespace CLI {
class App;
}

namespace culprit {

enum class Format { text, json };
constexpr auto names_of(Format /*tag*/) {
  return std::array{"text", "json"};
}

// A subcommand whose flags are declared. `action` runs once they are parsed.
struct Command {
  CLI::App* app = nullptr;
  std::function<ExitStatus()> action;
};

}  // namespace culprit
