#include "workers/agent/launcher_variables.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "common/text.h"

namespace culprit {
namespace {

struct RankAndSize {
  const char* rank;
  const char* size;
};

// Innermost launcher first: mpirun may run inside a Slurm step. SLURM_NTASKS would not do, since
// a batch script has it too.
constexpr std::array kLauncherVariables{
    RankAndSize{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    RankAndSize{"PMI_RANK", "PMI_SIZE"},
    RankAndSize{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    RankAndSize{"PALS_RANKID", "PALS_NRANKS"},
};

std::optional<long long> integer_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : parse_integer(value);
}

}  // namespace

LauncherVariables launcher_variables() {
  for (const RankAndSize& names : kLauncherVariables) {
    const auto rank = integer_variable(names.rank);
    const auto size = integer_variable(names.size);
    if (rank && size) return {true, static_cast<int>(*rank), static_cast<int>(*size), names.size};
  }
  return {};
}

void remove_mpi_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (is_one_of(variable.substr(0, variable.find('_')),
                  {"OMPI", "ORTE", "PRTE", "PMI", "PMIX"})) {
      names.emplace_back(variable.substr(0, variable.find('=')));
    }
  }
  for (const std::string& name : names) ::unsetenv(name.c_str());
}

}  // namespace culprit
