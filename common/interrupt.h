#pragma once

#include <string>

namespace culprit {

// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 are noted instead of ending the process.
void catch_interrupts();

// The name of the signal that was noted, such as "SIGTERM"; empty if none was.
std::string interruption();

// Throws CutShort if one was.
void throw_if_interrupted();

// For helper processes, which end when their parent says so.
void ignore_interrupts();

}  // namespace culprit
