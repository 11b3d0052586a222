#pragma once

#include "common/evidence.h"
#include "common/json.h"

namespace culprit {

// Evidence as it travels from a node, and as the journal keeps it. What was not seen is left out,
// and a reader skips fields that it does not know. Of a job, only what NCCL's log shows is kept.

Json encode(const NodeEvidence& node);
Json encode(const Evidence& evidence);
NodeEvidence decode_node_evidence(const Json& json);
Evidence decode_evidence(const Json& json);

}  // namespace culprit
