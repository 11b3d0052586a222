#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/units.h"

namespace culprit {

// Characters beyond U+FFFF come out as '?'. No name or number that we read has one.
std::string utf16_to_utf8(std::string_view bytes, bool big_endian);

// Text as an editor may have saved it, made plain: UTF-8, no byte-order mark, '\n' at line ends,
// and ordinary spaces in place of those that pasting from a web page leaves.
std::string plain_text(std::string_view saved);

// A small file that a user wrote, as plain_text. `what` names it in errors, such as "hostfile".
// Throws BadInput if it cannot be read, is binary, or is larger than `limit`.
std::string read_text_file(const std::filesystem::path& path, std::string_view what, Bytes limit);

}  // namespace culprit
