#pragma once

#include <string_view>

namespace culprit {

// Gives text to one parser, and what it reads to those who use it. The first byte picks the parser:
// l for logs, j a journal, h a hostfile, t a topology, c a config, s a scenario, u units and lists.
// Returns false if the text was refused as bad input. Any other exception is a bug.
bool feed_parser(std::string_view input);

}  // namespace culprit
