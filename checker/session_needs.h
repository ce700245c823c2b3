// Judges all of a backend's runs of a case, and finds which parts of a session a failure needs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "checker/opinions.h"
#include "checker/shipped_runs.h"

namespace opdiff {

struct SessionNeeds {
  // The session in which the case fails.
  Session session;
  // "only with 4 threads", "only on a second run", "only after data set 0". Empty for none.
  std::string condition;
  // Whether a run in that session may pass, and how many were counted if so.
  bool flaky = false;
  int runs = 0;
  int failed_runs = 0;
  // Whether an earlier feed has other data than the case, which a part of the graph cannot be
  // given.
  bool other_feeds = false;

  bool any() const { return flaky || session != Session(); }

  // "; only with 4 threads; flaky, in 3 of 170 runs", to follow a judgement's detail.
  std::string Remark() const;

  // The same settings and number of runs for a part of the graph.
  Session ForPart(const Case& part) const;
};

// `opinions[own]` is the judged first of `runs`. If that has not failed, a later run that fails
// takes its place, and where a race is possible there are further runs.
SessionNeeds JudgeRuns(const Oracle& oracle, Backend& backend, const CaseRuns& runs,
                       std::vector<Opinion>& opinions, size_t own, const RunOptions& options);

// Runs parts of a graph as the failure of the whole needs. For a flaky failure it repeats each
// part, and returns a run that differs from one on a single thread if it sees any.
std::unique_ptr<Backend> WithNeeds(Backend& backend, SessionNeeds needs);

}  // namespace opdiff
