#include "service/findings/replay.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/local.h"
#include "backends/names.h"
#include "checker/races.h"
#include "checker/run_judge.h"
#include "service/findings/expected.h"
#include "service/rpc/case_admission.h"
#include "triage/shrink/probe.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

using Example = v1::StoredFinding::Example;

// The chance that a flaky example which still fails at its old rate passes every run.
constexpr double kMissChance = 0.01;
constexpr double kMaxRuns = 3000;
// A rate from a few failures may be this many times too high.
constexpr double kRateMargin = 3;

// For a failure with threads that showed in every run. On a busier machine it may not.
constexpr RepeatLimit kThreadedLimit = {256, absl::Seconds(1)};

int RunsFor(const Example& example) {
  if (example.failed_runs() >= example.runs()) return 1;
  const double rate = std::max(example.failed_runs(), 1) / (example.runs() + 1.0) / kRateMargin;
  return static_cast<int>(std::min(std::ceil(std::log(kMissChance) / std::log1p(-rate)), kMaxRuns));
}

// How often a race shows depends on the machine and its load, so its old rate says too little.
RepeatLimit FurtherRuns(const Example& example, const Oracle& oracle) {
  const Session& session = oracle.subject().session;
  const bool flaky = example.failed_runs() < example.runs();
  if (session == Session() || (session.threads == 1 && !flaky)) return {};
  return flaky || HasCollidingWrites(oracle.plain()) ? kLongRaceSearch : kThreadedLimit;
}

Verdict VerdictOf(const v1::Finding& finding) { return static_cast<Verdict>(finding.verdict()); }

Judgement Missing(const std::string& name, const absl::Status& why) {
  return {Verdict::kUnjudged, absl::StrCat("give --backends ", name, "=exec:COMMAND or ", name,
                                           "=grpc://HOST:PORT, since ", why.message())};
}

}  // namespace

bool Owns(const v1::StoredFinding& stored, std::string_view backend) {
  return std::ranges::any_of(stored.examples(), [&](const Example& example) {
    return WithoutBuild(example.backend()) == WithoutBuild(backend);
  });
}

bool Shows(const v1::Finding& finding, Verdict seen) {
  return IsFailure(seen) || seen == VerdictOf(finding);
}

v1::VersionResult Replayer::Replay(const v1::StoredFinding& stored, const std::string& name) {
  const absl::StatusOr<Backend*>& backend = Get(name);
  const Judgement judgement =
      backend.ok() ? ReplayAll(stored, **backend) : Missing(name, backend.status());
  v1::VersionResult result;
  result.set_finding_id(stored.finding().id());
  result.set_backend(name);
  if (backend.ok()) result.set_backend_version((*backend)->info().version);
  result.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
  result.set_detail(ToUtf8(judgement.detail));
  return result;
}

const absl::StatusOr<Backend*>& Replayer::Get(const std::string& name) {
  if (!backends_.contains(name)) backends_[name] = pool_.Get(name);
  return backends_[name];
}

Judgement Replayer::ReplayAll(const v1::StoredFinding& stored, Backend& backend) {
  const v1::Finding& finding = stored.finding();
  const BackendInfo& info = backend.info();
  if (info.name == kRecordedBackend) {
    return {Verdict::kUnjudged,
            "recorded outputs cannot be computed again; name a backend with --backends"};
  }
  if (BreaksTheOracle(finding) ||
      (IsFatal(VerdictOf(finding)) && info.in_process && info.family == finding.backend_family())) {
    return {Verdict::kUnjudged,
            absl::StrCat("skipped: ", finding.backend_family(),
                         " runs inside the server, which would not survive its ",
                         Name(VerdictOf(finding)), "; save the case with `opdiff findings show ",
                         finding.id(), " --case` and give it to `opdiff check`")};
  }
  Judgement result;
  for (const Example& example : stored.examples()) {
    const Judgement judgement = ReplayOne(finding, example, backend);
    if (Shows(finding, judgement.verdict)) return judgement;
    if (result.verdict == Verdict::kPass) result = judgement;
  }
  return result;
}

Judgement Replayer::ReplayOne(const v1::Finding& finding, const Example& example,
                              Backend& backend) {
  const bool may_be_invalid =
      IsFatal(VerdictOf(finding)) || VerdictOf(finding) == Verdict::kAcceptedInvalid;
  const absl::StatusOr<Oracle> oracle = Admit(example.case_(), may_be_invalid);
  if (!oracle.ok()) return {Verdict::kInvalid, std::string(oracle.status().message())};

  // Only other backends can outvote the reference, or judge an operator with no specification.
  const std::string& name = backend.info().name;
  const bool outvoted = name == kReferenceBackend && name == finding.backend_family();
  std::vector<Backend*> panel = {&backend};
  if (outvoted || absl::IsUnimplemented(oracle->status())) {
    for (const v1::Judgement& opinion : finding.explanation().opinions()) {
      const absl::StatusOr<Backend*>& voter = Get(opinion.backend());
      if (!voter.ok() && outvoted) return Missing(opinion.backend(), voter.status());
      if (voter.ok() && *voter != &backend) panel.push_back(*voter);
    }
  }
  // The judge that found the failure says whether it is gone.
  const bool estimated = std::ranges::count(finding.explanation().opinions(), v1::BASIS_ESTIMATE,
                                            &v1::Judgement::basis) > 0;
  const Judges judges = estimated || !oracle->status().ok() ? Judges::kBoth : Judges::kBounds;
  Judgement judgement;
  const RepeatLimit further = outvoted ? RepeatLimit() : FurtherRuns(example, *oracle);
  std::vector<Opinion> opinions;
  for (int run = further.runs > 0 ? 1 : RunsFor(example);
       run > 0 && judgement.verdict == Verdict::kPass; --run) {
    opinions = Consult({&*oracle, 1}, panel, options_, judges)[0];
    for (const Opinion& opinion : opinions) {
      if (outvoted && opinion.outcome.kind == Outcome::Kind::kUnavailable) return opinion.judgement;
      if (opinion.backend.name == name) judgement = opinion.judgement;
    }
  }
  if (judgement.verdict != Verdict::kPass || further.runs == 0) return judgement;
  RunCount count{.runs = 1};
  RunJudge(*oracle, std::move(opinions), 0, judges)
      .Search(backend, oracle->subject(), further, options_, count);
  if (count.failure) return count.failure->judgement;
  // The runs that were cut short or lost might have shown it.
  if (count.runs >= RunsFor(example) && !(options_.cancelled && options_.cancelled())) {
    return judgement;
  }
  return {Verdict::kUnjudged,
          absl::StrCat("it passed ", count.runs, " runs, which are too few for a flaky failure")};
}

}  // namespace opdiff
