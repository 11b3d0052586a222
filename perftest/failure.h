#pragma once

#include <fmt/core.h>

#include <string>
#include <system_error>
#include <utility>

#include "common/measurement_failure.h"

namespace culprit {

template <typename... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> text, Args&&... args) {
  throw MeasurementFailure(status, fmt::format(text, std::forward<Args>(args)...));
}

inline std::string errno_text(int error) {
  return std::generic_category().message(error);
}

}  // namespace culprit
