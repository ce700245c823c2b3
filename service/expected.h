// What a finding's smallest case should have given.
#pragma once

#include "opdiff/v1/triage.pb.h"

namespace opdiff {

// Whether it was opdiff's own reference that crashed or hung, which no server can risk again.
bool BreaksTheOracle(const v1::Finding& finding);

// Fills in `expected`. It runs the reference, so call it outside any transaction.
void AddExpected(v1::GetFindingResponse& found);

}  // namespace opdiff
