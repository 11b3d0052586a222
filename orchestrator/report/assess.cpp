#include "orchestrator/report/report.h"
#include "orchestrator/search/search.h"

namespace culprit {

Report assess(const Journal& journal, const std::filesystem::path& folder) {
  return make_report(journal, judge(journal.observations), folder);
}

}  // namespace culprit
