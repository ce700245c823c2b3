// How findings are printed.
#pragma once

#include "cli/output.h"
#include "opdiff/v1/triage.pb.h"

namespace opdiff::cli {

Json FindingJson(const v1::Finding& finding);

// A table of defects, and another of disputed readings.
void PrintFindings(const v1::ListFindingsResponse& list);

}  // namespace opdiff::cli
