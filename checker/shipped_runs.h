// The runs in which `check` and `submit` try cases as their model ships.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "checker/session_runs.h"

namespace opdiff {

// Whether two cases are feeds of one loaded model: they differ only in their inputs' data, and in
// the lengths of axes that have a symbol.
bool SameModel(const Case& a, const Case& b);

// What one backend did with one case.
struct CaseRuns {
  // There is at least one.
  std::vector<FeedRun> runs;
  // It was run in its own session and no other.
  bool exact = false;
  // It is the largest feed of its session, and so the one to repeat in search of a race.
  bool largest = false;
};

// Runs each case for which `exact` is set in its own session. Consecutive others of one model go
// through two sessions with its symbols, as far as the backend has the abilities:
//
// 1. On one thread and in fresh memory, where a read of unwritten memory shows.
// 2. On several threads and with memory reuse, and then the first feed again.
//
// The cases must outlive the result.
std::vector<CaseRuns> RunAsShipped(Backend& backend, absl::Span<const Case> cases,
                                   const std::vector<bool>& exact, const RunOptions& options);

}  // namespace opdiff
