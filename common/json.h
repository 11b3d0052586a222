#pragma once

#include <nlohmann/json_fwd.hpp>

namespace culprit {

// Keeps keys in the order written, so that files read from the top.
using Json = nlohmann::ordered_json;

}  // namespace culprit
