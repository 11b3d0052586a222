#include "common/nccl_settings.h"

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
  if (auto value = setting_in_file(users_nccl_conf(), name)) return value;
  return setting_in_file("/etc/nccl.conf", name);
}

std::optional<long> nccl_number(const std::string& name) {
  const std::string text = nccl_setting(name).value_or("");
  char* end = nullptr;
  const long value = std::strtol(text.c_str(), &end, 0);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

}  // namespace culprit
