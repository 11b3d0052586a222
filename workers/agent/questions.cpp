#include "workers/agent/questions.h"

#include <nlohmann/json.hpp>

#include "common/errors.h"
#include "common/text.h"
#include "workers/agent/traffic.h"
#include "workers/gpu/gpu_stock.h"
#include "workers/inspect/inspection.h"
#include "workers/inspect/ports.h"

namespace culprit {

Json answer_question(const std::string& question, const Json& argument) {
  if (question == "ports") return encode(find_ports(SystemFiles(argument)));
  if (question == "inspect") {
    const Inspection inspection = inspect_node(SystemFiles(argument.at("root")));
    if (argument.at("watch_gpus").get<bool>()) watch_gpus_under_load();
    return encode(inspection);
  }
  if (question == "gpus") return encode(take_own_gpu_stock());
  if (question == "traffic") return watch_traffic(Seconds(argument.get<double>()));
  throw CannotRun("this build of culprit cannot answer " + quote(question));
}

}  // namespace culprit
