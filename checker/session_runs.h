// Runs cases as the feeds of sessions, and gives the outcome of every run.
#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "backends/backend.h"

namespace opdiff {

// Cases of one model, whose inputs are run in this order after the earlier feeds of `settings`.
struct SessionPlan {
  Session settings;
  std::vector<const Case*> feeds;

  // The first `count` feeds as one case.
  Case Join(size_t count) const;
};

struct FeedRun {
  std::shared_ptr<const SessionPlan> plan;
  size_t position = 0;
  Outcome outcome;

  const Case& subject() const { return *plan->feeds[position]; }
};

// Sends each plan as one session. Every case of a plan gets at least one run: where a backend gives
// no outcome for each feed, as after a crash, the cases are run alone, and then the feed that ends
// the session is searched for. The cases must outlive the result.
std::vector<FeedRun> RunPlans(Backend& backend, std::vector<SessionPlan> plans,
                              const RunOptions& options);

struct RepeatLimit {
  int runs = 0;
  absl::Duration time;
  // Whether to repeat the inputs within a session, where the backend can. Otherwise each run loads
  // the model anew.
  bool in_one_session = true;
};

// Runs a case again and again, in growing rounds, until the limit is reached or `enough` returns
// true for the outcomes of a round.
void RunRepeatedly(Backend& backend, const Case& c, const RepeatLimit& limit,
                   const RunOptions& options,
                   absl::FunctionRef<bool(absl::Span<const Outcome>)> enough);

}  // namespace opdiff
