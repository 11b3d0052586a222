#include "orchestrator/causes/run_causes.h"
#include "orchestrator/report/report.h"
#include "orchestrator/search/search.h"

namespace culprit {

Report assess(const Journal& journal, const std::filesystem::path& folder) {
  Diagnosis diagnosis = judge(journal.observations);
  add_causes(journal, diagnosis);
  return make_report(journal, std::move(diagnosis), folder);
}

}  // namespace culprit
