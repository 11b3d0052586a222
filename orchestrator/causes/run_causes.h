#pragma once

#include "common/evidence.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/search/diagnosis.h"

namespace culprit {

// The kinds of a journal's attachments that hold evidence.
constexpr const char* kInspectionRecord = "inspection";  // of one node; the latest counts
constexpr const char* kJobLogRecord = "job-log";  // what NCCL logged under the job's own settings
constexpr const char* kTensorParallelRecord = "tensor-parallel";

// Throws BadInput if a record is damaged.
Evidence evidence_in(const Journal& journal);

// Adds the findings that follow from a run's evidence, and gives each culprit its cause.
void add_causes(const Journal& journal, Diagnosis& diagnosis);

}  // namespace culprit
