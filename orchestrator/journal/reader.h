#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>

#include "orchestrator/journal/journal.h"

namespace culprit {

// A torn last line, a round that was not written whole and records of unknown kinds are left
// out. Other damage and a newer format are BadInput, with `name` and the line's number.
Journal read_journal(std::istream& input, const std::string& name);

// Takes a run's folder, or the journal itself.
Journal read_journal(const std::filesystem::path& path);

// Throws BadInput for JSON so deep that handling it would overflow the stack.
void refuse_deep_nesting(std::string_view json);

// Throws BadInput, which names both formats.
void refuse_newer_format(double format);

}  // namespace culprit
