#include "triage/noise.h"

#include <algorithm>

#include "ops/draw/case_builder.h"
#include "triage/explain/describe.h"

namespace opdiff {
namespace {

constexpr size_t kControls = 3;
constexpr absl::Duration kControlTime = absl::Seconds(20);
constexpr int kMostRuns = 1000;
// It stops at this many failures, and runs long enough to expect as many.
constexpr int kEnoughFailures = 10;
// The controls are of a kind with the suspect if they fail at least this often, against its rate.
constexpr double kLikeRate = 0.2;

// The simplest cases of the plainest operators that the backend passes.
std::vector<Oracle> Controls(Backend& backend, const Case& suspect, const Watcher& watcher) {
  std::vector<const Operator*> ops;
  for (const char* name : {"Identity", "Neg", "Abs", "Relu", "Add"}) {
    ops.push_back(FindOperator(kOnnxDomain, name));
  }
  for (const Operator& op : Operators()) ops.push_back(&op);
  std::vector<Oracle> controls;
  const Tensor x = Tensor::FromFloats(DType::kFloat32, {2}, {1, 2});
  const Hints hints{.inputs = {InputHint{.dtype = x.dtype(), .dims = x.dims(), .values = x}},
                    .simplest = true};
  for (size_t i = 0; i < ops.size() && controls.size() < kControls; ++i) {
    if (std::ranges::count(suspect.nodes, ops[i]->name, &Node::op) > 0 || ops[i]->random_if)
      continue;
    Rng rng(0);
    CaseBuilder builder(std::clamp(13, ops[i]->FirstOpset(), ops[i]->LastOpset()), rng);
    if (!builder.Add(*ops[i], hints).ok()) continue;
    Oracle control(builder.Finish());
    if (Ask(backend, {&control, 1}, watcher)[0].judgement.verdict == Verdict::kPass) {
      controls.push_back(std::move(control));
    }
  }
  return controls;
}

}  // namespace

std::optional<v1::Failure> FailsOnAnyCase(Backend& backend, const Case& suspect, Verdict verdict,
                                          Probe::Rate rate, const Watcher& watcher,
                                          const std::function<bool()>& cancelled) {
  const std::vector<Oracle> controls = Controls(backend, suspect, watcher);
  const double expected = (rate.failed + 1.0) / (rate.runs + 1);
  const double most = std::min<double>(kEnoughFailures / expected, kMostRuns);
  const absl::Time end = absl::Now() + kControlTime;
  Probe::Rate seen;
  std::optional<std::pair<const Oracle*, Opinion>> example;
  while (!controls.empty() && seen.runs < most && seen.failed < kEnoughFailures &&
         absl::Now() < end && !cancelled()) {
    const Oracle& control = controls[seen.runs++ % controls.size()];
    Opinion opinion = std::move(Ask(backend, {&control, 1}, watcher)[0]);
    if (opinion.outcome.kind == Outcome::Kind::kUnavailable) break;
    if (opinion.judgement.verdict != verdict) continue;
    ++seen.failed;
    if (!example) example.emplace(&control, std::move(opinion));
  }
  if (!example || seen.failed < kLikeRate * expected * seen.runs) return std::nullopt;

  const auto& [control, opinion] = *example;
  v1::Explanation explanation;
  explanation.set_runs(seen.runs);
  explanation.set_failed_runs(seen.failed);
  *explanation.add_opinions() = ToProto(opinion, control->subject());
  v1::Trigger trigger;
  trigger.set_any_case(true);
  trigger.set_message("any case");
  return DescribeFailure(control->subject(), backend.info(), opinion.judgement, std::move(trigger),
                         std::move(explanation));
}

}  // namespace opdiff
