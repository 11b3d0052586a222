#include "orchestrator/job/nvlink_table.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "configs/nvlink_yaml.h"

namespace culprit {

std::optional<Bandwidth> inside_busbw_of(const std::vector<Gpu>& gpus) {
  static const YAML::Node table = YAML::Load(kNvlinkYaml);
  for (const YAML::Node& machine : table) {
    const auto models = machine["models"].as<std::vector<std::string>>();
    const auto is_listed = [&](const Gpu& gpu) {
      return std::ranges::count(models, gpu.model) > 0;
    };
    if (gpus.size() == machine["gpus"].as<std::size_t>() && std::ranges::all_of(gpus, is_listed)) {
      return Bandwidth::from_gbytes(machine["links"].as<int>() * machine["link-gbs"].as<double>());
    }
  }
  return std::nullopt;
}

}  // namespace culprit
