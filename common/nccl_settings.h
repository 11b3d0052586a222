#pragma once

#include <optional>
#include <string>

namespace culprit {

// The value that NCCL would see in this process: the environment's, else that of the user's
// nccl.conf, else that of /etc/nccl.conf.
std::optional<std::string> nccl_setting(const std::string& name);

// The same as a number, which may be written in hexadecimal. Like NCCL, it ignores what is none.
std::optional<long> nccl_number(const std::string& name);

}  // namespace culprit
