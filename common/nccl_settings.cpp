#include "common/nccl_settings.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>

namespace culprit {
namespace {

std::optional<std::string> setting_in_file(const std::string& path, const std::string& name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + "=")) return line.substr(name.size() + 1);
  }
  return std::nullopt;
}

std::string users_nccl_conf() {
  const char* chosen = std::getenv("NCCL_CONF_FILE");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::string(home) + "/.nccl.conf" : "";
}

}  // namespace

std::optional<std::string> nccl_setting(const std::string& name) {
  if (const char* value = std::getenv(name.c_str())) return value;
  for (const std::string& path : nccl_conf_files()) {
    if (auto value = setting_in_file(path, name)) return value;
  }
  return std::nullopt;
}

std::vector<std::string> nccl_conf_files() {
  return {users_nccl_conf(), "/etc/nccl.conf"};
}

std::string format_nccl_version(int code) {
  const int major = code < 10000 ? 1000 : 10000;  // the scheme changed with 2.9
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

std::optional<long> nccl_number(const std::string& name) {
  const std::string text = nccl_setting(name).value_or("");
  char* end = nullptr;
  const long value = std::strtol(text.c_str(), &end, 0);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

bool is_nccl_setting(std::string_view name) {
  constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  return (name.starts_with("NCCL_") || name == "CUDA_LAUNCH_BLOCKING") &&
         name.find_first_not_of(kCapitals) == std::string_view::npos;
}

}  // namespace culprit
