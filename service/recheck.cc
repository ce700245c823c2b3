#include "service/recheck.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/local.h"
#include "backends/names.h"
#include "fuzzers/triage/probe.h"
#include "service/expected.h"
#include "service/findings.h"
#include "service/lifecycle.h"
#include "service/screening.h"
#include "service/versions.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// The chance that a flaky example which still fails at its old rate passes every run.
constexpr double kMissChance = 0.01;
constexpr double kMaxRuns = 100;

int RunsFor(const Example& example) {
  if (example.failed_runs >= example.runs) return 1;
  const double rate = static_cast<double>(std::max<int64_t>(example.failed_runs, 1)) /
                      static_cast<double>(example.runs + 1);
  return static_cast<int>(std::min(std::ceil(std::log(kMissChance) / std::log1p(-rate)), kMaxRuns));
}

void AddOnce(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

struct Stored {
  v1::Finding finding;
  std::vector<Example> examples;

  // Whether a backend gave it an example, or is another version of one that did.
  bool Owns(std::string_view backend) const {
    return std::ranges::any_of(examples, [&](const Example& example) {
      return WithoutBuild(example.backend) == WithoutBuild(backend);
    });
  }

  // Those that gave it an example, and their other versions among `specs`.
  std::vector<std::string> OwnBackends(const std::vector<std::string>& specs) const {
    std::vector<std::string> names;
    for (const Example& example : examples) AddOnce(names, example.backend);
    for (const std::string& spec : specs) {
      if (Owns(BackendName(spec))) AddOnce(names, BackendName(spec));
    }
    return names;
  }

  Verdict verdict() const { return static_cast<Verdict>(finding.verdict()); }

  // Whether a verdict says that the finding is still there.
  bool ShownBy(Verdict seen) const { return IsFailure(seen) || seen == verdict(); }
};

class Rechecker {
 public:
  Rechecker(State& state, BackendPool& pool) : state_(state), pool_(pool) {}

  absl::Status Recheck(const std::string& id, const std::vector<std::string>& names,
                       v1::RecheckResponse& response) {
    Stored stored;
    ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(stored.finding, ReadFinding(db, id));
      ABSL_ASSIGN_OR_RETURN(stored.examples, ReadExamples(db, id));
      return absl::OkStatus();
    }));
    std::vector<v1::VersionResult> results;
    for (const std::string& name : names.empty() ? stored.OwnBackends(pool_.specs()) : names) {
      const absl::StatusOr<Backend*>& backend = Get(name);
      const Judgement judgement =
          backend.ok() ? Replay(stored, **backend) : Missing(name, backend.status());
      v1::VersionResult& result = results.emplace_back();
      result.set_finding_id(id);
      result.set_backend(name);
      if (backend.ok()) result.set_backend_version((*backend)->info().version);
      result.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
      result.set_detail(ToUtf8(judgement.detail));
      result.set_time(state_.Now());
    }
    ABSL_RETURN_IF_ERROR(state_.With([&](Database& db) { return Settle(db, stored, results); }));
    response.mutable_results()->Add(results.begin(), results.end());
    return absl::OkStatus();
  }

 private:
  // A backend that does not start is tried only once.
  const absl::StatusOr<Backend*>& Get(const std::string& name) {
    if (!backends_.contains(name)) backends_[name] = pool_.Get(name);
    return backends_[name];
  }

  static Judgement Missing(const std::string& name, const absl::Status& why) {
    return {Verdict::kUnjudged,
            absl::StrCat(why.message(), "; to say where it is, give --backends ", name,
                         "=exec:COMMAND or ", name, "=grpc://HOST:PORT")};
  }

  // The first failure among the examples; else the first that says nothing; else a pass.
  Judgement Replay(const Stored& stored, Backend& backend) {
    const BackendInfo& info = backend.info();
    if (info.name == kRecordedBackend) {
      return {Verdict::kUnjudged,
              "recorded outputs cannot be computed again; name a backend with --backends"};
    }
    if (BreaksTheOracle(stored.finding) || (IsFatal(stored.verdict()) && info.in_process &&
                                            info.family == stored.finding.backend_family())) {
      return {Verdict::kUnjudged,
              absl::StrCat("skipped: ", stored.finding.backend_family(),
                           " runs inside the server, which would not survive its ",
                           Name(stored.verdict()), "; save the case with `opdiff findings show ",
                           stored.finding.id(), " --case` and give it to `opdiff check`")};
    }
    Judgement result;
    for (const Example& example : stored.examples) {
      const Judgement judgement = Replay(stored, example, backend);
      if (stored.ShownBy(judgement.verdict)) return judgement;
      if (result.verdict == Verdict::kPass) result = judgement;
    }
    return result;
  }

  Judgement Replay(const Stored& stored, const Example& example, Backend& backend) {
    const bool may_be_invalid =
        IsFatal(stored.verdict()) || stored.verdict() == Verdict::kAcceptedInvalid;
    const absl::StatusOr<Oracle> oracle = Admit(ToProto(example.value), may_be_invalid);
    if (!oracle.ok()) return {Verdict::kInvalid, std::string(oracle.status().message())};

    // Only other backends can outvote the reference, or judge an operator with no specification.
    const std::string& name = backend.info().name;
    const bool outvoted = name == kReferenceBackend && name == stored.finding.backend_family();
    std::vector<Backend*> panel = {&backend};
    if (outvoted || absl::IsUnimplemented(oracle->status())) {
      for (const v1::Judgement& opinion : stored.finding.explanation().opinions()) {
        const absl::StatusOr<Backend*>& voter = Get(opinion.backend());
        if (!voter.ok() && outvoted) return Missing(opinion.backend(), voter.status());
        if (voter.ok() && *voter != &backend) panel.push_back(*voter);
      }
    }
    Judgement judgement;
    for (int run = RunsFor(example); run > 0 && judgement.verdict == Verdict::kPass; --run) {
      const std::vector<Opinion> opinions = Consult({&*oracle, 1}, panel)[0];
      for (const Opinion& opinion : opinions) {
        if (outvoted && opinion.outcome.kind == Outcome::Kind::kUnavailable) {
          return opinion.judgement;
        }
        if (opinion.backend.name == name) judgement = opinion.judgement;
      }
    }
    return judgement;
  }

  // Any backend of the family can show that the finding is there. Only one that has failed, or
  // another version of it, can show that it is gone.
  absl::Status Settle(Database& db, const Stored& stored, std::vector<v1::VersionResult>& results) {
    const v1::VersionResult* pass = nullptr;
    for (const v1::VersionResult& result : results) {
      if (result.verdict() == v1::VERDICT_PASS && stored.Owns(result.backend()) &&
          (pass == nullptr || !Precedes(result.backend_version(), pass->backend_version()))) {
        pass = &result;
      }
    }
    bool open = false;
    for (const v1::VersionResult& result : results) {
      // A release from before the fix is expected to fail.
      if (pass != nullptr && Precedes(result.backend_version(), pass->backend_version())) continue;
      const auto verdict = static_cast<Verdict>(result.verdict());
      open |= stored.Owns(result.backend()) && verdict != Verdict::kPass;
      if (stored.ShownBy(verdict) &&
          (*Get(result.backend()))->info().family == stored.finding.backend_family()) {
        open = true;
        ABSL_RETURN_IF_ERROR(Regress(db, stored.finding.id(), result).status());
      }
    }
    if (pass != nullptr && !open) ABSL_RETURN_IF_ERROR(Fix(db, *pass));
    for (v1::VersionResult& result : results) ABSL_RETURN_IF_ERROR(RecordVersion(db, result));
    return absl::OkStatus();
  }

  State& state_;
  BackendPool& pool_;
  std::map<std::string, absl::StatusOr<Backend*>> backends_;
};

absl::Status SelectIds(Database& db, const v1::RecheckRequest& request,
                       std::vector<std::string>& ids) {
  for (const std::string& prefix : request.ids()) {
    ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, prefix));
    AddOnce(ids, id);
  }
  if (!ids.empty()) return absl::OkStatus();
  v1::ListFindingsResponse all;
  ABSL_RETURN_IF_ERROR(ListFindings(db, {}, all));
  for (const v1::Finding& finding : all.findings()) ids.push_back(finding.id());
  return absl::OkStatus();
}

}  // namespace

absl::Status Recheck(State& state, BackendPool& pool, const v1::RecheckRequest& request,
                     absl::FunctionRef<bool()> cancelled, v1::RecheckResponse& response) {
  std::vector<std::string> ids;
  ABSL_RETURN_IF_ERROR(state.Read([&](Database& db) { return SelectIds(db, request, ids); }));
  std::vector<std::string> names;
  for (const std::string& name : request.backends()) AddOnce(names, name);
  Rechecker rechecker(state, pool);
  for (const std::string& id : ids) {
    if (cancelled()) return absl::CancelledError("the recheck was cancelled");
    ABSL_RETURN_IF_ERROR(rechecker.Recheck(id, names, response));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
