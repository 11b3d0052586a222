#pragma once

#include <chrono>
#include <string>

namespace culprit {

using UtcTime = std::chrono::sys_time<std::chrono::milliseconds>;

UtcTime utc_now();

std::string format_utc(UtcTime time, const char* strftime_format);
std::string to_rfc3339(UtcTime time);            // 2026-03-01T02:30:00.250Z
UtcTime parse_rfc3339(const std::string& text);  // in UTC only; throws BadInput

}  // namespace culprit
