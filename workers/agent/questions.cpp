#include "workers/agent/questions.h"

#include <nlohmann/json.hpp>

#include "common/errors.h"
#include "common/text.h"
#include "workers/agent/traffic.h"
#include "workers/gpu/gpu_stock.h"
#include "workers/inspect/ports.h"

namespace culprit {

Json answer_question(const std::string& question, const Json& argument) {
  if (question == "ports") return encode(find_ports());
  if (question == "gpus") return encode(take_own_gpu_stock());
  if (question == "traffic") return watch_traffic(Seconds(argument.get<double>()));
  throw CannotRun("this build of culprit cannot answer " + quote(question));
}

}  // namespace culprit
