#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/units.h"

namespace culprit {

// Text as an editor may have saved it, made plain: UTF-8, no byte-order mark, '\n' at line ends,
// and ordinary spaces in place of those that pasting from a web page leaves.
std::string plain_text(std::string_view saved);

// A small file that a user wrote, as plain_text. `what` names it in errors, such as "hostfile".
// Throws BadInput if it cannot be read, is binary, or is larger than `limit`.
std::string read_text_file(const std::filesystem::path& path, std::string_view what, Bytes limit);

}  // namespace culprit
