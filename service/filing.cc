#include "service/filing.h"

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "corpus/case_json.h"
#include "fuzzers/triage/trigger.h"
#include "service/state.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// One defect shrinks to several forms, and a finding keeps this many of them.
constexpr int kMaxTriggers = 32;

// Keeps the smallest examples. Returns whether this one is smaller than all the others.
absl::StatusOr<bool> AddExample(Database& db, const std::string& id, const v1::Case& message) {
  ABSL_ASSIGN_OR_RETURN(const Case example, FromProto(message));
  const auto size = static_cast<int64_t>(message.ByteSizeLong());
  ABSL_ASSIGN_OR_RETURN(
      const auto smaller,
      db.Query("SELECT 1 FROM examples WHERE finding = ? AND size <= ?", {id, size}));
  if (smaller.size() >= kMaxExamples) return false;
  ABSL_RETURN_IF_ERROR(
      db.Execute("INSERT INTO examples SELECT ?1, ?2, ?3 WHERE NOT EXISTS "
                 "(SELECT 1 FROM examples WHERE finding = ?1 AND size = ?2 AND json = ?3)",
                 {id, size, WriteCaseJson(example)}));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "DELETE FROM examples WHERE rowid IN "
      "(SELECT rowid FROM examples WHERE finding = ? ORDER BY size, rowid LIMIT -1 OFFSET ?)",
      {id, kMaxExamples}));
  return smaller.empty();
}

// Empty if no finding has this cause.
absl::StatusOr<std::string> FindCause(Database& db, const v1::Failure& failure) {
  const v1::Finding& finding = failure.finding();
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT finding, json FROM triggers WHERE family = ? AND verdict = ? ORDER BY rowid",
               {finding.backend_family(), finding.verdict()}));
  for (const Database::Row& row : rows) {
    v1::Trigger known;
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(1), known));
    if (SameCause(finding.verdict(), known, failure.trigger())) return row.Text(0);
  }
  return "";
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

}  // namespace

absl::StatusOr<Filed> FileFailure(Database& db, const v1::Failure& failure, int64_t now) {
  const v1::Finding& finding = failure.finding();
  ABSL_ASSIGN_OR_RETURN(std::string id, FindCause(db, failure));
  const bool is_new = id.empty();
  if (is_new) {
    ABSL_ASSIGN_OR_RETURN(id, NewId(db, failure));
    ABSL_RETURN_IF_ERROR(db.Execute(
        "INSERT INTO findings (id, backend, verdict, ops, title, status, hits, first_seen, "
        "last_seen, description) VALUES (?1, '', ?2, '', '', 'new', 0, ?3, ?3, '')",
        {id, Name(static_cast<Verdict>(finding.verdict())), now}));
  }
  ABSL_RETURN_IF_ERROR(AddHits(db, id, finding.hits(), now));
  ABSL_RETURN_IF_ERROR(
      db.Execute("INSERT OR IGNORE INTO triggers SELECT ?1, ?2, ?3, ?4 "
                 "WHERE (SELECT count(*) FROM triggers WHERE finding = ?1) < ?5",
                 {id, finding.backend_family(), finding.verdict(), ToColumn(failure.trigger()),
                  kMaxTriggers}));
  ABSL_ASSIGN_OR_RETURN(const bool smallest, AddExample(db, id, failure.example()));
  if (smallest) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "UPDATE findings SET backend = ?, ops = ?, title = ?, description = ? WHERE id = ?",
        {finding.backend(), absl::StrCat(" ", absl::StrJoin(finding.ops(), " "), " "),
         finding.title(), ToColumn(finding), id}));
  }
  return Filed{id, is_new};
}

absl::Status AddHits(Database& db, const std::string& id, int64_t count, int64_t now) {
  return db.Execute("UPDATE findings SET hits = hits + ?, last_seen = ? WHERE id = ?",
                    {count, now, id});
}

absl::Status ListTriggers(Database& db,
                          google::protobuf::RepeatedPtrField<v1::KnownTrigger>& triggers) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT finding, family, triggers.verdict, json FROM triggers JOIN findings ON "
               "finding = id WHERE status != 'fixed' ORDER BY triggers.rowid"));
  for (const Database::Row& row : rows) {
    v1::KnownTrigger& known = *triggers.Add();
    known.set_finding_id(row.Text(0));
    known.set_backend_family(row.Text(1));
    known.set_verdict(static_cast<v1::Verdict>(row.Int(2)));
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(3), *known.mutable_trigger()));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
