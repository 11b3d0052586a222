#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/events.h"

namespace culprit {

// The error messages of NCCL, verbs, CUDA, PyTorch, the kernel and the launchers.

// Every message that read_symptom() knows has one of these.
std::vector<std::string_view> symptom_phrases();

// What a message reports, with the device, peer and code that it names.
std::optional<Event> read_symptom(std::string_view message);

}  // namespace culprit
