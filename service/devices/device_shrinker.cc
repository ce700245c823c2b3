#include "service/devices/device_shrinker.h"

#include <algorithm>
#include <set>

#include "backends/messages.h"
#include "service/devices/assignments.h"
#include "service/rpc/case_admission.h"
#include "triage/explain/describe.h"
#include "triage/explain/explain.h"
#include "triage/group/error_signature.h"
#include "triage/group/trigger.h"
#include "triage/shrink/complexity.h"
#include "triage/shrink/variants.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// A round costs a device far more than a case does, unless the case hangs.
constexpr size_t kCasesInRound = 128;
constexpr size_t kHangsInRound = 24;
constexpr int64_t kMaxRounds = 24;

// A backend that replays the device's stored results. Any other case is unavailable, and is
// recorded in wanted().
class Replay final : public Backend {
 public:
  Replay(const Description& device, const Evidence& evidence)
      : device_(device), evidence_(evidence) {}

  const BackendInfo& info() const override { return device_.info(); }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions&) override {
    std::vector<Outcome> outcomes;
    for (const Case& c : cases) {
      const Evidence::Answer* answer = Find(c);
      if (answer == nullptr) Want(c);
      outcomes.push_back(answer != nullptr ? ReadOutcome(answer->trial.result())
                                           : Outcome{.kind = Outcome::Kind::kUnavailable});
    }
    return outcomes;
  }

  const Evidence::Answer* Find(const Case& c) const {
    const auto found = evidence_.answers.find(Digest(ToProto(ForDevice(c))));
    return found == evidence_.answers.end() ? nullptr : &found->second;
  }

  // Has no effect on a case that is answered, or that cannot be sent.
  void Want(const Case& c) {
    const int64_t digest = Digest(ToProto(ForDevice(c)));
    if (bytes_ >= kStepBytes || evidence_.answers.contains(digest) ||
        !seen_.insert(digest).second) {
      return;
    }
    absl::StatusOr<v1::Assignment> assignment = Assign(device_, c);
    if (!assignment.ok()) return;
    bytes_ += assignment->ByteSizeLong();
    wanted_.push_back(*std::move(assignment));
  }

  const std::vector<v1::Assignment>& wanted() const { return wanted_; }

 private:
  const Description& device_;
  const Evidence& evidence_;
  std::set<int64_t> seen_;
  std::vector<v1::Assignment> wanted_;
  size_t bytes_ = 0;
};

class DeviceShrinker {
 public:
  DeviceShrinker(const Description& device, const Suspect& suspect, const Evidence& evidence,
                 const std::function<bool()>& cancelled)
      : suspect_(suspect),
        evidence_(evidence),
        cancelled_(cancelled),
        replay_(device, evidence),
        probe_(replay_, suspect.oracle.subject(), suspect.judgement, nullptr, cancelled) {}

  Progress Isolate() {
    const Suspect isolated = Reducer({}).Isolate(suspect_, replay_);
    if (!replay_.wanted().empty()) return {Stage::kIsolating, replay_.wanted()};
    Progress progress{Stage::kShrinking};
    if (isolated.node) progress.simpler = replay_.Find(isolated.oracle.subject())->trial;
    return progress;
  }

  absl::StatusOr<Progress> Shrink(int64_t rounds) {
    Progress progress{Stage::kShrinking};
    std::vector<double> least = ComplexityOf(suspect_.oracle);
    for (const auto& [digest, answer] : evidence_.answers) {
      if (answer.verdict != probe_.verdict() || cancelled_()) continue;
      ABSL_ASSIGN_OR_RETURN(const Oracle oracle, Admit(answer.trial.case_()));
      if (!oracle.status().ok()) continue;
      std::vector<double> complexity = ComplexityOf(oracle);
      if (complexity >= least || !Fails(oracle)) continue;
      least = std::move(complexity);
      progress.simpler = answer.trial;
    }
    if (progress.simpler) return progress;
    if (rounds >= kMaxRounds) return Progress{Stage::kExplaining};

    std::vector<SimplerCase> variants = SimplerVariants(suspect_.oracle, cancelled_);
    std::ranges::stable_sort(variants, {}, &SimplerCase::complexity);
    const size_t most = probe_.verdict() == Verdict::kTimeout ? kHangsInRound : kCasesInRound;
    for (const SimplerCase& variant : variants) {
      if (replay_.wanted().size() < most) replay_.Want(variant.value);
    }
    return Progress{replay_.wanted().empty() ? Stage::kExplaining : Stage::kShrinking,
                    replay_.wanted()};
  }

  Progress Explain() {
    const Oracle& oracle = suspect_.oracle;
    const Case& c = oracle.subject();
    // A case that no follow-up could better has failed only once so far.
    const bool repeats = Fails(oracle);
    v1::Trigger trigger = TriggerOf(oracle);
    trigger.set_message(ToUtf8(ErrorSignature(c, suspect_.judgement)));
    v1::Explanation explanation;
    ExplainConditions(oracle, probe_, trigger, explanation);
    if (!replay_.wanted().empty()) return {Stage::kExplaining, replay_.wanted()};
    if (!repeats) return {Stage::kClosed};

    for (const SimplerCase& variant : SimplerVariants(oracle, cancelled_)) {
      const Evidence::Answer* answer = replay_.Find(variant.value);
      if (variant.change.empty() || answer == nullptr || answer->verdict != Verdict::kPass)
        continue;
      *explanation.mutable_passing_case() = ToProto(variant.value);
      explanation.set_passing_change(ToUtf8(variant.change));
      break;
    }
    *explanation.add_opinions() =
        ToProto(JudgeResult(replay_.info(), oracle, evidence_.simplest.result()), c);
    return {.stage = Stage::kClosed,
            .failure = DescribeFailure(c, replay_.info(), suspect_.judgement, std::move(trigger),
                                       std::move(explanation))};
  }

 private:
  bool Fails(const Oracle& oracle) const {
    return probe_.Try({&oracle, 1})[0] == Probe::Answer::kFails;
  }

  const Suspect& suspect_;
  const Evidence& evidence_;
  const std::function<bool()>& cancelled_;
  Replay replay_;
  const Probe probe_;
};

}  // namespace

Opinion JudgeResult(const BackendInfo& device, const Oracle& oracle, const v1::CaseResult& result) {
  std::vector<Opinion> opinions = {{device, ReadOutcome(result)}};
  JudgeAll(oracle, opinions, Judges::kBounds);
  return std::move(opinions[0]);
}

absl::StatusOr<Suspect> JudgeTrial(const BackendInfo& device, const Trial& trial) {
  ABSL_ASSIGN_OR_RETURN(Oracle oracle, Admit(trial.case_()));
  Judgement judgement = JudgeResult(device, oracle, trial.result()).judgement;
  return Suspect{std::move(oracle), std::move(judgement)};
}

absl::StatusOr<Progress> AdvanceShrinking(const Description& device, const DeviceFailure& failure,
                                          const Suspect& suspect, const Evidence& evidence,
                                          const std::function<bool()>& cancelled) {
  // A newer oracle may judge otherwise than the one that recorded the failure.
  if (!suspect.oracle.status().ok() || suspect.judgement.verdict != failure.verdict) {
    return Progress{Stage::kClosed};
  }
  DeviceShrinker shrinker(device, suspect, evidence, cancelled);
  if (failure.stage == Stage::kIsolating) return shrinker.Isolate();
  if (failure.stage == Stage::kShrinking) return shrinker.Shrink(failure.rounds);
  return shrinker.Explain();
}

}  // namespace opdiff
