#include "service/findings/filing.h"

#include <utility>
#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "corpus/json/case_json.h"
#include "service/findings/case_data.h"
#include "service/findings/groups.h"
#include "service/findings/lifecycle.h"
#include "service/findings/ranking.h"
#include "service/findings/title.h"
#include "service/findings/webhook_queue.h"
#include "service/storage/state.h"
#include "triage/group/trigger.h"
#include "triage/shrink/probe.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

// One defect shrinks to several forms, and a finding keeps this many of them.
constexpr int kMaxTriggers = 32;

// Keeps the best examples: shrunk ones first, then stable ones, then small ones. Returns whether
// this one is better than all the others.
absl::StatusOr<bool> AddExample(Database& db, const std::string& id, const v1::Failure& failure) {
  ABSL_ASSIGN_OR_RETURN(Case example, FromProto(failure.example()));
  example.session = FitSession(std::move(example.session), example.inputs);
  const v1::Explanation& why = failure.finding().explanation();
  const int flaws =
      (failure.trigger().nodes().empty() ? 2 : 0) + (why.failed_runs() < why.runs() ? 1 : 0);
  // A recipe makes a case short to write down, but no smaller.
  const int64_t size =
      static_cast<int64_t>(failure.example().ByteSizeLong()) + RecipeElements(failure.example());
  ABSL_ASSIGN_OR_RETURN(
      const auto better,
      db.Query("SELECT 1 FROM examples WHERE finding = ? AND (flaws, size) <= (?, ?)",
               {id, flaws, size}));
  if (better.size() >= kMaxExamples) return false;
  const std::string json = WriteCaseJson(example);
  ABSL_RETURN_IF_ERROR(db.Execute(
      "DELETE FROM examples WHERE finding = ? AND flaws > ? AND json = ?", {id, flaws, json}));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "INSERT INTO examples SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE NOT EXISTS "
      "(SELECT 1 FROM examples WHERE finding = ?1 AND json = ?7)",
      {id, failure.finding().backend(), why.runs(), why.failed_runs(), flaws, size, json}));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "DELETE FROM examples WHERE rowid IN (SELECT rowid FROM examples WHERE finding = ? "
      "ORDER BY flaws, size, rowid LIMIT -1 OFFSET ?)",
      {id, kMaxExamples}));
  return better.empty();
}

absl::Status AddTrigger(Database& db, const std::string& id, const v1::Failure& failure) {
  return db.Execute(
      "INSERT OR IGNORE INTO triggers SELECT ?1, ?2, ?3, ?4 "
      "WHERE (SELECT count(*) FROM triggers WHERE finding = ?1) < ?5",
      {id, failure.finding().backend_family(), failure.finding().verdict(),
       ToColumn(failure.trigger()), kMaxTriggers});
}

absl::Status Describe(Database& db, const std::string& id, const v1::Finding& finding) {
  ABSL_RETURN_IF_ERROR(db.Execute(
      "UPDATE findings SET backend = ?, backend_version = ?, ops = ?, title = ?, detail = ? "
      "WHERE id = ?",
      {finding.backend(), finding.backend_version(),
       absl::StrCat("\n", absl::StrJoin(finding.ops(), "\n"), "\n"), FitTitle(finding.title()),
       finding.detail(), id}));
  ABSL_RETURN_IF_ERROR(db.Execute("INSERT OR REPLACE INTO explanations VALUES (?, ?)",
                                  {id, ToColumn(finding.explanation())}));
  return Rank(db, id);
}

// A digest of the cause, so that one defect mostly has the same id in every database.
absl::StatusOr<std::string> NewId(Database& db, const v1::Failure& failure) {
  const v1::Trigger& trigger = failure.trigger();
  std::string cause = absl::StrCat(failure.finding().backend_family(), failure.finding().verdict(),
                                   trigger.message());
  if (!MessageTellsCause(failure.finding().verdict(), trigger)) {
    for (const v1::Trigger::Node& node : trigger.nodes()) {
      cause += node.op();
      for (const v1::Trigger::Condition& condition : node.conditions()) {
        if (condition.defining()) cause += condition.key();
      }
    }
  }
  for (;; cause += "+") {
    const std::string id =
        absl::StrFormat("%08x", static_cast<uint32_t>(absl::ComputeCrc32c(cause)));
    ABSL_ASSIGN_OR_RETURN(const auto taken, db.Query("SELECT 1 FROM findings WHERE id = ?", {id}));
    if (taken.empty()) return id;
  }
}

// Keeps what the other versions did on the failure that `seen` is of. Returns whether one of them
// made `original` regress.
absl::StatusOr<bool> RecordOtherVersions(Database& db, const v1::Failure& failure,
                                         const std::string& original, v1::VersionResult seen) {
  bool regressed = false;
  for (const v1::Failure::Version& other : failure.other_versions()) {
    if (!v1::Verdict_IsValid(other.verdict())) {
      return Invalid("verdict ", other.verdict(), " is not an opdiff.v1.Verdict");
    }
    seen.set_backend(other.backend());
    seen.set_backend_version(other.backend_version());
    seen.set_verdict(other.verdict());
    seen.set_detail(other.detail());
    if (other.verdict() == failure.finding().verdict()) {
      ABSL_ASSIGN_OR_RETURN(const bool again, Regress(db, original, seen));
      regressed |= again;
    } else {
      // One example does not undo the failure of another. A recheck, which runs them all, can.
      ABSL_ASSIGN_OR_RETURN(const auto earlier,
                            db.Query("SELECT 1 FROM versions WHERE finding = ? AND backend = ? AND "
                                     "version = ? AND verdict = ?",
                                     {seen.finding_id(), seen.backend(), seen.backend_version(),
                                      failure.finding().verdict()}));
      if (!earlier.empty()) continue;
    }
    ABSL_RETURN_IF_ERROR(RecordVersion(db, seen));
  }
  return regressed;
}

}  // namespace

absl::StatusOr<std::string> FindCause(Database& db, const v1::Failure& failure) {
  const v1::Finding& finding = failure.finding();
  ABSL_ASSIGN_OR_RETURN(
      const Kin kin, FindKin(db, finding.backend_family(), finding.verdict(), failure.trigger()));
  return kin.same;
}

absl::Status KeepExample(Database& db, const std::string& id, const v1::Failure& failure) {
  ABSL_ASSIGN_OR_RETURN(const bool best, AddExample(db, id, failure));
  return best ? Describe(db, id, failure.finding()) : absl::OkStatus();
}

absl::StatusOr<Filed> FileFailure(Database& db, const v1::Failure& failure, int64_t now) {
  const v1::Finding& finding = failure.finding();
  const auto verdict = static_cast<Verdict>(finding.verdict());
  if (!v1::Verdict_IsValid(finding.verdict()) || !IsNotable(verdict)) {
    return Invalid("a failure has the verdict ", finding.verdict(),
                   "; expected one that blames a backend, or disputed");
  }
  ABSL_RETURN_IF_ERROR(FromProto(finding.explanation().precision()).status());
  v1::VersionResult seen;
  seen.set_backend(finding.backend());
  seen.set_backend_version(finding.backend_version());
  seen.set_verdict(finding.verdict());
  seen.set_detail(finding.detail());
  seen.set_time(now);

  ABSL_ASSIGN_OR_RETURN(
      const Kin kin, FindKin(db, finding.backend_family(), finding.verdict(), failure.trigger()));
  std::string id = kin.same;
  const bool created = id.empty();
  if (created) {
    ABSL_ASSIGN_OR_RETURN(id, NewId(db, failure));
    ABSL_RETURN_IF_ERROR(
        db.Execute("INSERT INTO findings (id, family, verdict, first_seen, last_seen) "
                   "VALUES (?1, ?2, ?3, ?4, ?4)",
                   {id, finding.backend_family(), Name(verdict), now}));
    ABSL_RETURN_IF_ERROR(AddEvent(db, id, "new", "found on " + BackendAndVersion(seen), now));
  }
  ABSL_RETURN_IF_ERROR(JoinGroups(db, id, kin.related));
  seen.set_finding_id(id);
  ABSL_ASSIGN_OR_RETURN(const std::string original, AddHits(db, id, finding.hits(), now));
  ABSL_ASSIGN_OR_RETURN(bool regressed, Regress(db, original, seen));
  ABSL_RETURN_IF_ERROR(RecordVersion(db, seen));
  ABSL_ASSIGN_OR_RETURN(const bool elsewhere, RecordOtherVersions(db, failure, original, seen));
  regressed |= elsewhere;
  // A duplicate keeps its own triggers and examples, so that the mark can be taken back.
  ABSL_RETURN_IF_ERROR(AddTrigger(db, id, failure));
  ABSL_RETURN_IF_ERROR(KeepExample(db, id, failure));
  if (failure.met_by_model()) ABSL_RETURN_IF_ERROR(MarkMetByModel(db, id));
  // Only now is it known whether the finding is a declared limit.
  if (created) ABSL_RETURN_IF_ERROR(QueueWebhookMessage(db, id, "new", now));
  return Filed{.id = original, .is_new = created || regressed, .regressed = regressed};
}

absl::StatusOr<std::set<std::string>> Accept(Database& db, const v1::StoredFinding& stored,
                                             int64_t now) {
  if (stored.triggers().empty() || stored.examples().empty()) {
    return Invalid("accepted finding '", stored.finding().id(), "' lacks a trigger or an example");
  }
  v1::Failure failure;
  *failure.mutable_finding() = stored.finding();
  failure.mutable_finding()->clear_hits();
  *failure.mutable_example() = stored.examples(0).case_();
  std::set<std::string> ids;
  std::vector<v1::Trigger> unknown;
  for (const v1::Trigger& trigger : stored.triggers()) {
    *failure.mutable_trigger() = trigger;
    ABSL_ASSIGN_OR_RETURN(const std::string id, FindCause(db, failure));
    if (id.empty()) unknown.push_back(trigger);
    if (!id.empty()) ids.insert(id);
  }
  for (const v1::Trigger& trigger : unknown) {
    *failure.mutable_trigger() = trigger;
    if (ids.empty()) {
      ABSL_ASSIGN_OR_RETURN(const Filed filed, FileFailure(db, failure, now));
      ids.insert(filed.id);
    }
    ABSL_RETURN_IF_ERROR(AddTrigger(db, *ids.begin(), failure));
  }
  std::set<std::string> originals;
  for (const std::string& id : ids) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, id));
    originals.insert(chain.back());
  }
  return originals;
}

absl::StatusOr<std::string> AddHits(Database& db, const std::string& id, int64_t count,
                                    int64_t now) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, id));
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET hits = hits + ?, last_seen = ? WHERE id = ?",
                                  {count, now, chain.back()}));
  return chain.back();
}

absl::Status ListTriggers(Database& db, int64_t after, v1::ListTriggersResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(R"sql(
      WITH RECURSIVE fixed (id) AS (
        SELECT id FROM findings WHERE status = 'fixed'
        UNION SELECT findings.id FROM findings JOIN fixed ON duplicate_of = fixed.id)
      SELECT finding, family, verdict, json, rowid FROM triggers
      WHERE rowid > ? AND finding NOT IN fixed ORDER BY rowid)sql",
                                                  {after}));
  response.set_last(rows.empty() ? after : rows.back().Int(4));
  for (const Database::Row& row : rows) {
    v1::KnownTrigger& known = *response.add_triggers();
    known.set_finding_id(row.Text(0));
    known.set_backend_family(row.Text(1));
    known.set_verdict(static_cast<v1::Verdict>(row.Int(2)));
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(3), *known.mutable_trigger()));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
