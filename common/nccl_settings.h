#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// The value that NCCL would see in this process: the environment's, else that of the user's
// nccl.conf, else that of /etc/nccl.conf.
std::optional<std::string> nccl_setting(const std::string& name);

// The same as a number, which may be written in hexadecimal. Like NCCL, it ignores what is none.
std::optional<long> nccl_number(const std::string& name);

// The files that NCCL reads after the environment, in its order.
std::vector<std::string> nccl_conf_files();

// "2.28.9", from what ncclGetVersion gives.
std::string format_nccl_version(int code);

// Whether a variable is one that changes what NCCL does.
bool is_nccl_setting(std::string_view name);

}  // namespace culprit
