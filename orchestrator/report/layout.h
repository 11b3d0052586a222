#pragma once

#include <string>
#include <string_view>

namespace culprit {

// Text reports have a column of labels and a column of text. These make their arguments
// printable, and end in a newline. An empty label carries on from the one above.

std::string labelled(std::string_view label, std::string_view text);        // wrapped under itself
std::string labelled_whole(std::string_view label, std::string_view text);  // one line, to paste

// Wrapped, with `first` before the first line and `indent` spaces before the others.
std::string wrapped(std::string_view first, std::size_t indent, std::string_view text);

}  // namespace culprit
