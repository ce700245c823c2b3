// What the specifications say about one case.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/backend.h"
#include "checker/fast_bounds_check.h"
#include "checker/verdict.h"
#include "core/precision.h"
#include "ops/control/unroll.h"
#include "ops/evaluate.h"

namespace opdiff {

struct Decisiveness {
  int64_t elements = 0;
  int64_t decisive = 0;
};

// The verdict on an outcome other than outputs, for a case that is taken to be valid.
Judgement JudgeFailure(const Outcome& outcome);

// Not thread-safe.
class Oracle {
 public:
  explicit Oracle(Case c, Budget budget = {}) : Oracle(std::move(c), budget, {}) {}

  // For a case without control flow, which `values` has evaluated whole and without Readings.
  Oracle(Case c, Evaluator values);

  // The same case in another session. It is not evaluated again.
  Oracle InSession(Session session) const;

  // The same case with the bounds of a backend that has declared `precision`. It is evaluated anew.
  Oracle Under(const Precision& precision) const;

  const Case& subject() const { return case_; }

  // The graph that the judges work on, whose nodes a Judgement counts: the subject, with its
  // control flow unrolled if it has any and is valid and specified.
  const Case& plain() const { return unrolled_ ? unrolled_->plain : case_; }
  // See Unrolled. Empty for none.
  std::string_view unreached_error() const {
    return unrolled_ ? std::string_view(unrolled_->unreached_error) : "";
  }

  // Why there are no bounds, by the codes of core/status.h. A case that is only too large for them,
  // or past the budget, is still judged by the estimate.
  const absl::Status& status() const { return status_; }

  // Whether there are values to regenerate the case from. A case of moderate size has them even if
  // it is too large for bounds, but then its large computed values are arbitrary stand-ins.
  bool has_values() const;
  // Needs has_values().
  const Evaluator& values() const { return status_.ok() || !has_values() ? values_ : *stand_ins_; }

  // Needs an OK status.
  const std::vector<Bounded>& expected() const { return expected_; }

  // The ambiguities in the operators' texts that affect this case: see Readings in ops/call.h.
  const std::vector<std::string>& questions() const { return questions_; }

  Decisiveness CountDecisive() const;

  // Judges a backend on a case that it should run, by the bounds and the estimate. `tolerance` is
  // for recorded outputs.
  Judgement Judge(const Outcome& outcome, Tolerance tolerance = {}) const {
    return JudgeUnder(precision_, outcome, tolerance);
  }

  // The same for a backend that has declared a profile.
  Judgement JudgeUnder(const Precision& precision, const Outcome& outcome,
                       Tolerance tolerance = {}) const;

  // Judges by the bounds alone, so any value within them passes, however wide they are. The case is
  // evaluated again under the profile only if the strict bounds refuse the outcome.
  Judgement JudgeByBounds(const Precision& precision, const Outcome& outcome,
                          Tolerance tolerance = {}) const;

  // Judges a backend on an invalid case, which it should refuse.
  Judgement JudgeRefusal(const Outcome& outcome, const Precision& precision = {}) const;

 private:
  struct Alternative {
    std::string questions;
    std::string first_question;
    absl::StatusOr<std::vector<Bounded>> expected;
  };

  Oracle(Case c, Budget budget, const Precision& precision);

  Judgement JudgeByOwnBounds(const Outcome& outcome, Tolerance tolerance) const;
  const std::vector<std::optional<FastBoundsCheck>>& FastChecks() const;
  const std::vector<Alternative>& Alternatives() const;

  Case case_;
  std::optional<Unrolled> unrolled_;
  Budget budget_;
  Precision precision_;
  absl::Status status_;
  Evaluator values_;
  // Sought on the first call of has_values() for a case without bounds.
  mutable std::optional<Evaluator> stand_ins_;
  mutable bool sought_stand_ins_ = false;
  std::vector<Bounded> expected_;
  std::vector<std::string> questions_;
  // One for each output, made when outputs are first judged. Many oracles never judge any.
  mutable std::vector<std::optional<FastBoundsCheck>> fast_checks_;
  // The case under the other readings, evaluated when a backend first disagrees.
  mutable std::optional<std::vector<Alternative>> alternatives_;
};

}  // namespace opdiff
