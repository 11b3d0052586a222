#pragma once

#include "orchestrator/job/job_cluster.h"
#include "orchestrator/journal/recorder.h"
#include "orchestrator/run/output.h"

namespace culprit {

// All that a run does on a job's own ranks: inspect, search, experiment, inspect again, and bring
// home the probes' logs. Throws CutShort.
void measure_on_job(JobCluster& cluster, Recorder& recorder, RunOutput& output, Deadline deadline);

}  // namespace culprit
