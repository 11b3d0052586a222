#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// One word that a POSIX shell reads back unchanged. It is quoted only where it must be.
std::string shell_word(std::string_view word);
std::string shell_line(const std::vector<std::string>& words);

}  // namespace culprit
