#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace culprit {

constexpr std::size_t kMostHosts = 65536;
constexpr std::size_t kLongestHostName = 253;

// The names in a Slurm host list such as "gpu[001-004,007],dgx-a[9-10]", in order. Throws BadInput
// for a malformed list, or one past the limits above.
std::vector<std::string> expand_hostlist(std::string_view list);

// The reverse, in the same order: "n[01-03,07],head".
std::string compress_hostlist(const std::vector<std::string>& names);

}  // namespace culprit
