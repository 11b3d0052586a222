#pragma once

#include <array>

namespace culprit {

// How a command prints its result.
enum class Format { text, json };
constexpr auto names_of(Format /*tag*/) {
  return std::array{"text", "json"};
}

}  // namespace culprit
