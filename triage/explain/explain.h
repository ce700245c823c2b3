// Finds out which conditions a shrunk failure needs, by running variants of its case.
#pragma once

#include "opdiff/v1/finding.pb.h"
#include "triage/shrink/probe.h"

namespace opdiff {

// Tries the case with other sizes, types, opsets and modes, and records in `trigger` and
// `explanation` which of them fail too.
void ExplainConditions(const Oracle& shrunk, const Probe& probe, v1::Trigger& trigger,
                       v1::Explanation& explanation);

// Finds the level of graph optimisation and the pass that the failure needs. For a mismatch, which
// has no message to tell one cause from another, it also calls Probe::Pin with that pass.
void ExplainOptimization(const Oracle& failing, Probe& probe, v1::Explanation& explanation);

}  // namespace opdiff
