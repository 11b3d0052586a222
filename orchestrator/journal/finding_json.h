#pragma once

#include "common/finding.h"
#include "common/json.h"

namespace culprit {

// A finding as the journal and report.json hold it. Empty fields are left out.
Json encode(const Finding& finding);
Finding decode_finding(const Json& json);

}  // namespace culprit
