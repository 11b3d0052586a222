#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/errors.h"
#include "common/text.h"

namespace culprit {

// An enum gets its names from a function `names_of(Enum)` beside it, which lists them in order.

template <typename Enum>
std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
Enum parse_name(std::string_view text) {
  const auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (text == names.at(i)) return static_cast<Enum>(i);
  }
  throw BadInput(fmt::format("{} is not one of: {}", quote(text),
                             join(std::vector<std::string>(names.begin(), names.end()), ", ")));
}

}  // namespace culprit
