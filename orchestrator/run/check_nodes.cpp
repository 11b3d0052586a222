#include "orchestrator/run/check_nodes.h"

#include <thread>

#include "orchestrator/run/inspector.h"

namespace culprit {
namespace {

// Long enough for a counter that climbs under another job's load to show it.
constexpr Seconds kCounterWatch{0.5};

}  // namespace

CheckedNodes check_nodes(Job& job, const NicChoice& nics) {
  Census census = name_members(job);
  try {
    take_stock(job, {.backend = BackendChoice::host, .nics = nics, .allow_busy = true}, census);
  } catch (const CannotRun&) {
    census.lost.clear();  // no port is usable, which is for the rules to explain
  }
  Inspector inspector;
  inspector.look(job, census);
  std::this_thread::sleep_for(kCounterWatch);
  const auto& nodes = inspector.look(job, census);

  CheckedNodes checked{.findings = census.findings};
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (const auto& evidence = nodes[id]) {
      checked.evidence.nodes.push_back(*evidence);
      continue;
    }
    checked.findings.push_back(
        {.code = "unreachable",
         .severity = Severity::error,
         .node = census.inventory.nodes[id].name,
         .summary = "Its inspection gave no answer: the node or one of its drivers is stuck.",
         .seen = job.members()[id].lost,
         .next = "dmesg -T | tail  # on that node"});
  }
  job.end_probes();
  return checked;
}

}  // namespace culprit
