#include "service/findings/recheck.h"

#include <algorithm>

#include "backends/names.h"
#include "service/findings/findings.h"
#include "service/findings/lifecycle.h"
#include "service/findings/listing.h"
#include "service/findings/replay.h"
#include "service/findings/versions.h"

namespace opdiff {
namespace {

void AddOnce(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

// Those that gave it an example, and their other versions among `specs`.
std::vector<std::string> OwnBackends(const v1::StoredFinding& stored,
                                     const std::vector<std::string>& specs) {
  std::vector<std::string> names;
  for (const auto& example : stored.examples()) AddOnce(names, example.backend());
  for (const std::string& spec : specs) {
    if (Owns(stored, BackendName(spec))) AddOnce(names, BackendName(spec));
  }
  return names;
}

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

absl::Status CheckVerdict(v1::Verdict verdict) {
  if (v1::Verdict_IsValid(verdict) && verdict != v1::VERDICT_UNSPECIFIED) return absl::OkStatus();
  return Invalid("verdict ", verdict, " is not an opdiff.v1.Verdict");
}

}  // namespace

absl::Status RecordVersions(Database& db, const v1::RecordVersionsRequest& request, int64_t now,
                            v1::RecordVersionsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, request.id()));
  *response.mutable_results() = request.results();
  for (v1::VersionResult& result : *response.mutable_results()) {
    ABSL_RETURN_IF_ERROR(CheckVerdict(result.verdict()));
    if (result.backend().empty()) return Invalid("a result names no backend");
    result.set_finding_id(id);
    result.set_time(now);
    ABSL_RETURN_IF_ERROR(RecordVersion(db, result));
  }
  return absl::OkStatus();
}

// Any backend of the family can show that the finding is there. Only one that has failed, or
// another version of it, can show that it is gone.
absl::StatusOr<Settlement> Settle(Database& db, const std::string& id, int64_t now,
                                  std::vector<v1::VersionResult>& results) {
  ABSL_ASSIGN_OR_RETURN(const v1::StoredFinding stored, ReadStoredFinding(db, id));
  const v1::VersionResult* pass = nullptr;
  for (v1::VersionResult& result : results) {
    ABSL_RETURN_IF_ERROR(CheckVerdict(result.verdict()));
    result.set_finding_id(stored.finding().id());
    result.set_time(now);
    if (result.verdict() == v1::VERDICT_PASS && Owns(stored, result.backend()) &&
        (pass == nullptr || !Precedes(result.backend_version(), pass->backend_version()))) {
      pass = &result;
    }
  }
  Settlement settled;
  bool open = false;
  for (const v1::VersionResult& result : results) {
    // A release from before the fix is expected to fail.
    if (pass != nullptr && Precedes(result.backend_version(), pass->backend_version())) continue;
    const auto verdict = static_cast<Verdict>(result.verdict());
    open |= Owns(stored, result.backend()) && verdict != Verdict::kPass;
    if (Shows(stored.finding(), verdict) &&
        FamilyOf(result.backend()) == stored.finding().backend_family()) {
      open = settled.shown = true;
      ABSL_ASSIGN_OR_RETURN(const bool again, Regress(db, stored.finding().id(), result));
      settled.regressed |= again;
    }
  }
  if (pass != nullptr && !open) ABSL_RETURN_IF_ERROR(Fix(db, *pass));
  for (v1::VersionResult& result : results) ABSL_RETURN_IF_ERROR(RecordVersion(db, result));
  return settled;
}

absl::Status Recheck(State& state, BackendPool& pool, const v1::RecheckRequest& request,
                     const std::function<bool()>& cancelled, v1::RecheckResponse& response) {
  std::vector<std::string> ids;
  ABSL_RETURN_IF_ERROR(state.Read([&](Database& db) { return SelectIds(db, request, ids); }));
  std::vector<std::string> names;
  for (const std::string& name : request.backends()) AddOnce(names, name);
  // A program that is already running may have been rebuilt since it started.
  BackendPool fresh = pool.Fresh();
  Replayer replayer(fresh, cancelled);
  for (const std::string& id : ids) {
    v1::StoredFinding stored;
    ABSL_RETURN_IF_ERROR(state.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(stored, ReadStoredFinding(db, id));
      return absl::OkStatus();
    }));
    std::vector<v1::VersionResult> results;
    for (const std::string& name : names.empty() ? OwnBackends(stored, pool.specs()) : names) {
      results.push_back(replayer.Replay(stored, name));
    }
    if (cancelled()) return absl::CancelledError("the recheck was cancelled");
    ABSL_RETURN_IF_ERROR(
        state.With([&](Database& db) { return Settle(db, id, state.Now(), results).status(); }));
    response.mutable_results()->Add(results.begin(), results.end());
  }
  return absl::OkStatus();
}

}  // namespace opdiff
