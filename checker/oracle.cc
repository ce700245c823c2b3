#include "checker/oracle.h"

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_join.h"
#include "checker/compare.h"
#include "checker/draws.h"
#include "checker/judges.h"
#include "checker/rewrites/judge.h"
#include "checker/stand_ins.h"
#include "ops/control/operators.h"
#include "ops/profile.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

// Combinations of readings tried for one case, fewest changes first.
constexpr size_t kMaxAlternatives = 32;

std::vector<Bounded> OutputsOf(const Case& c, const Evaluator& values) {
  std::vector<Bounded> outputs;
  for (const Output& output : c.outputs) outputs.push_back(*values.Find(output.name));
  return outputs;
}

// On a case that the strict bounds decide, and those of a profile leave open.
Judgement LeftOpen(const Oracle& wide) {
  return {Verdict::kUnjudged,
          absl::StrCat("under the backend's precision profile, ", wide.status().message())};
}

}  // namespace

Judgement JudgeFailure(const Outcome& outcome) {
  switch (outcome.kind) {
    case Outcome::Kind::kUnsupported:
      return {Verdict::kUnsupported, outcome.detail};
    case Outcome::Kind::kRejected:
      return {Verdict::kRejected, outcome.detail};
    case Outcome::Kind::kCrash:
      return {Verdict::kCrash, outcome.detail};
    case Outcome::Kind::kTimeout:
      return {Verdict::kTimeout, outcome.detail};
    default:
      return {Verdict::kUnjudged, outcome.detail};
  }
}

Oracle::Oracle(Case c, Budget budget, const Precision& precision)
    : case_(std::move(c)), budget_(budget), precision_(precision) {
  Readings readings;
  absl::StatusOr<Evaluator> values = EvaluateUnder(precision_, case_, &readings, budget_);
  status_ = values.status();
  questions_ = std::move(readings.raised);
  if (HasControlFlow(case_) && !absl::IsInvalidArgument(status_)) {
    if (absl::StatusOr<Unrolled> unrolled = Unroll(case_); unrolled.ok())
      unrolled_ = *std::move(unrolled);
  }
  if (absl::IsResourceExhausted(status_) || absl::IsFailedPrecondition(status_)) {
    // The evaluation stopped before it could meet an operator that is not specified.
    const std::vector<Node>& nodes = plain().nodes;
    const auto unknown = std::ranges::find_if(nodes, [](const Node& node) {
      return !OperatorOf(node).ok() && FindStructural(node) == nullptr;
    });
    if (unknown != nodes.end()) {
      status_ = At(NodePlace(*unknown, unknown - nodes.begin()), OperatorOf(*unknown).status());
    }
  }
  if (!values.ok()) return;
  values_ = *std::move(values);
  expected_ = OutputsOf(case_, values_);
}

Oracle::Oracle(Case c, Evaluator values)
    : case_(std::move(c)),
      values_(std::move(values)),
      expected_(OutputsOf(case_, values_)),
      questions_(values_.questions()) {}

Oracle Oracle::InSession(Session session) const {
  Oracle other = *this;
  other.case_.session = std::move(session);
  return other;
}

bool Oracle::has_values() const {
  if (absl::IsResourceExhausted(status_) && !std::exchange(sought_stand_ins_, true)) {
    stand_ins_ = StandInValues(case_);
  }
  return status_.ok() || stand_ins_.has_value();
}

Oracle Oracle::Under(const Precision& precision) const {
  return precision == precision_ ? *this : Oracle(case_, budget_, precision);
}

Decisiveness Oracle::CountDecisive() const {
  Decisiveness count;
  for (const Bounded& output : expected_) {
    count.elements += output.size();
    for (int64_t i = 0; i < output.size(); ++i) count.decisive += output.Decisive(i) ? 1 : 0;
  }
  return count;
}

const std::vector<std::optional<FastBoundsCheck>>& Oracle::FastChecks() const {
  if (fast_checks_.empty()) {
    for (const Bounded& output : expected_) fast_checks_.push_back(FastBoundsCheck::For(output));
  }
  return fast_checks_;
}

const std::vector<Oracle::Alternative>& Oracle::Alternatives() const {
  if (alternatives_) return *alternatives_;
  alternatives_.emplace();
  // One reading may raise a further question, so this searches rather than enumerates.
  std::deque<std::set<std::string>> queue;
  std::set<std::set<std::string>> seen;
  for (const std::string& question : questions_) queue.push_back({question});
  for (; !queue.empty() && alternatives_->size() < kMaxAlternatives; queue.pop_front()) {
    const std::set<std::string> other = queue.front();
    if (!seen.insert(other).second) continue;
    Readings readings{.other = {other.begin(), other.end()}};
    const absl::StatusOr<Evaluator> values = EvaluateUnder(precision_, case_, &readings, budget_);
    Alternative& alternative =
        alternatives_->emplace_back(absl::StrJoin(other, " Also: "), *other.begin());
    if (values.ok()) {
      alternative.expected = OutputsOf(case_, *values);
    } else {
      alternative.expected = values.status();
    }
    for (const std::string& question : readings.raised) queue.emplace_back(other).insert(question);
  }
  return *alternatives_;
}

Judgement Oracle::JudgeByOwnBounds(const Outcome& outcome, Tolerance tolerance) const {
  const bool ran = outcome.kind == Outcome::Kind::kOutputs;
  if (!status_.ok()) {
    if (outcome.kind == Outcome::Kind::kUnsupported) return JudgeFailure(outcome);
    return {Verdict::kUnjudged, std::string(status_.message())};
  }
  if (outcome.kind == Outcome::Kind::kRejected && !unreached_error().empty()) {
    return {Verdict::kUnjudged,
            absl::StrCat("it may refuse a body that does not run: ", unreached_error())};
  }
  Judgement judgement = ran ? Compare(case_, expected_, outcome.outputs, tolerance, FastChecks())
                            : JudgeFailure(outcome);
  if (judgement.verdict == Verdict::kPass) {
    return JudgeDraws(plain(), values_, outcome.outputs, tolerance, precision_);
  }
  if (judgement.verdict != Verdict::kMismatch && judgement.verdict != Verdict::kRejected) {
    return judgement;
  }
  const std::optional<Judgement> rewritten =
      JudgeRewritten(plain(), values_, precision_, budget_, outcome.outputs, tolerance, judgement);
  if (rewritten) return *rewritten;
  std::optional<Judgement> closer;
  for (const Alternative& alternative : Alternatives()) {
    // Under a reading that makes the case invalid or undefined, a backend owes it nothing.
    Judgement other;
    if (alternative.expected.ok()) {
      other = ran ? Compare(case_, *alternative.expected, outcome.outputs, tolerance) : judgement;
    }
    if (other.verdict == Verdict::kPass) {
      return {Verdict::kDisputed,
              absl::StrCat(alternative.questions, " By opdiff's reading: ", judgement.detail),
              judgement.symptom, alternative.first_question};
    }
    // Its shape is defensible, so the values are what to hold against it.
    if (!closer && judgement.symptom == Symptom::kShape && other.symptom == Symptom::kValues) {
      closer = std::move(other);
      absl::StrAppend(&closer->detail, ", by the reading that gives its shape");
    }
  }
  return closer.value_or(judgement);
}

Judgement Oracle::JudgeUnder(const Precision& precision, const Outcome& outcome,
                             Tolerance tolerance) const {
  Judgement judgement = JudgeByBounds(precision, outcome, tolerance);
  if (!absl::IsInvalidArgument(status_))
    ApplyEstimate(*this, precision, {{&outcome, tolerance, &judgement}});
  return judgement;
}

Judgement Oracle::JudgeByBounds(const Precision& precision, const Outcome& outcome,
                                Tolerance tolerance) const {
  Judgement strict = JudgeByOwnBounds(outcome, tolerance);
  if (status_.ok() && outcome.kind == Outcome::Kind::kOutputs) strict.basis = Basis::kBounds;
  const bool disputed = strict.verdict == Verdict::kDisputed;
  if (precision == precision_ ||
      !(disputed || strict.verdict == Verdict::kMismatch || strict.verdict == Verdict::kRejected)) {
    return strict;
  }
  const Oracle wide = Under(precision);
  if (!wide.status().ok()) return LeftOpen(wide);
  Judgement judgement = wide.JudgeByOwnBounds(outcome, tolerance);
  judgement.basis = strict.basis;
  return disputed && IsFailure(judgement.verdict) ? strict : judgement;
}

Judgement Oracle::JudgeRefusal(const Outcome& outcome, const Precision& precision) const {
  if (outcome.kind == Outcome::Kind::kRejected) return {Verdict::kPass, outcome.detail};
  if (outcome.kind != Outcome::Kind::kOutputs) return JudgeFailure(outcome);
  for (const Alternative& alternative : Alternatives()) {
    if (alternative.expected.ok())
      return {Verdict::kDisputed, alternative.questions, Symptom::kNone,
              alternative.first_question};
  }
  if (precision != precision_) {
    // The value that breaks the rule may itself be rounded.
    const Oracle wide = Under(precision);
    if (absl::IsFailedPrecondition(wide.status())) return LeftOpen(wide);
  }
  return {Verdict::kAcceptedInvalid, std::string(status_.message())};
}

}  // namespace opdiff
