// Says whether a failure is a fault with memory, and of which kind.
#pragma once

#include "opdiff/v1/finding.pb.h"
#include "triage/shrink/probe.h"

namespace opdiff {

// Runs the case with other bytes in and around its buffers, and sets `memory_fault` if that shows
// one. It does nothing for a backend that does not fill memory, or whose opinion in `explanation`
// is a timeout or a disputed reading.
void ExplainMemory(const Oracle& oracle, Backend& backend, const Watcher& watcher,
                   v1::Explanation& explanation);

}  // namespace opdiff
