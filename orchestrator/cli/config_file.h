#pragma once

#include <string>
#include <string_view>

#include "orchestrator/cli/flags.h"

namespace culprit {

// Gives each flag that has no value yet the one that the YAML has under its name. A nested key,
// such as wire-floor under thresholds, is the flag --thresholds.wire-floor. Both throw BadInput,
// with the line's number.
void apply_config(std::string_view text, const std::string& file_name, Flags& flags);
void apply_config_file(const std::string& path, Flags& flags);

}  // namespace culprit
