#pragma once

#include <string>

#include "common/errors.h"

namespace culprit {

// The message with which `call` refuses its input.
template <typename Call>
std::string refusal_of(Call call) {
  try {
    call();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace culprit
