#pragma once

#include <fmt/core.h>

#include <random>
#include <string>

namespace culprit {

// 128 bits that no stranger can guess.
inline std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

}  // namespace culprit
