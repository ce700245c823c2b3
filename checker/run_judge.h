// Judges many runs of one backend on one case.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "checker/opinions.h"
#include "checker/session_runs.h"

namespace opdiff {

struct RunCount {
  int runs = 0;
  int failed = 0;
  // The first run that failed.
  std::optional<Opinion> failure;
};

// Identical outcomes are judged once.
class RunJudge {
 public:
  // `opinions` are the judged first runs of all backends, and `own` is the position of this one's.
  RunJudge(const Oracle& oracle, std::vector<Opinion> opinions, size_t own,
           Judges judges = Judges::kBoth);

  // One for each outcome.
  std::vector<Judgement> Judge(absl::Span<const Outcome> outcomes);

  // Judges the outcomes, and adds them to `count`.
  void Count(absl::Span<const Outcome> outcomes, RunCount& count);

  // Repeats `c`, which is the oracle's case in some session, to the end of the first round that has
  // a failure.
  void Search(Backend& backend, const Case& c, const RepeatLimit& limit, const RunOptions& options,
              RunCount& count);

 private:
  const Oracle& oracle_;
  const std::vector<Opinion> first_;
  const size_t own_;
  const Judges judges_;
  std::vector<Opinion> judged_;
};

}  // namespace opdiff
