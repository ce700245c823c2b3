#include "checker/run_judge.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace opdiff {
namespace {

// A backend that sums in another order each time makes every run cost a judgement. A search ends
// once this many outcomes differ.
constexpr size_t kMostDistinct = 64;

bool Same(const Outcome& a, const Outcome& b) {
  return a.kind == b.kind && a.detail == b.detail && a.outputs == b.outputs;
}

}  // namespace

RunJudge::RunJudge(const Oracle& oracle, std::vector<Opinion> opinions, size_t own, Judges judges)
    : oracle_(oracle),
      first_(std::move(opinions)),
      own_(own),
      judges_(judges),
      judged_({first_[own]}) {}

std::vector<Judgement> RunJudge::Judge(absl::Span<const Outcome> outcomes) {
  const size_t known = judged_.size();
  std::vector<size_t> places;
  for (const Outcome& outcome : outcomes) {
    const auto same = [&](const Opinion& one) { return Same(one.outcome, outcome); };
    places.push_back(std::ranges::find_if(judged_, same) - judged_.begin());
    if (places.back() == judged_.size()) judged_.push_back({first_[own_].backend, outcome});
  }
  const absl::Span<Opinion> added = absl::MakeSpan(judged_).subspan(known);
  if (absl::IsUnimplemented(oracle_.status())) {
    // Without a specification, each run is held against the other backends.
    const bool runs = first_[own_].outcome.kind == Outcome::Kind::kOutputs;
    for (Opinion& one : added) {
      std::vector<Opinion> all = first_;
      for (Opinion& opinion : all) opinion.judgement = {};
      all[own_] = one;
      JudgeAll(oracle_, all, judges_);
      const bool stopped = runs && one.outcome.kind != Outcome::Kind::kOutputs;
      one.judgement = stopped ? JudgeFailure(one.outcome) : all[own_].judgement;
    }
  } else if (!added.empty()) {
    // Together they share the estimate's simulations.
    std::vector<Opinion> together(added.begin(), added.end());
    JudgeAll(oracle_, together, judges_);
    for (size_t i = 0; i < added.size(); ++i) added[i].judgement = together[i].judgement;
  }
  std::vector<Judgement> judgements;
  for (const size_t place : places) judgements.push_back(judged_[place].judgement);
  return judgements;
}

void RunJudge::Count(absl::Span<const Outcome> outcomes, RunCount& count) {
  const std::vector<Judgement> judgements = Judge(outcomes);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].kind == Outcome::Kind::kUnavailable) continue;
    ++count.runs;
    if (!IsFailure(judgements[i].verdict)) continue;
    ++count.failed;
    if (!count.failure) count.failure = {first_[own_].backend, outcomes[i], judgements[i]};
  }
}

void RunJudge::Search(Backend& backend, const Case& c, const RepeatLimit& limit,
                      const RunOptions& options, RunCount& count) {
  const int failed = count.failed;
  RunRepeatedly(backend, c, limit, options, [&](absl::Span<const Outcome> outcomes) {
    Count(outcomes, count);
    return count.failed > failed || judged_.size() > kMostDistinct;
  });
}

}  // namespace opdiff
