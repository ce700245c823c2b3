#include "service/findings.h"

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "corpus/case_json.h"
#include "service/state.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr char kSelect[] =
    "SELECT description, id, status, hits, first_seen, last_seen FROM findings ";

absl::Status ReadFinding(const Database::Row& row, v1::Finding& finding) {
  ABSL_RETURN_IF_ERROR(FromColumn(row.Text(0), finding));
  finding.set_id(row.Text(1));
  finding.set_status(row.Text(2));
  finding.set_hits(row.Int(3));
  finding.set_first_seen(row.Int(4));
  finding.set_last_seen(row.Int(5));
  return absl::OkStatus();
}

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

}  // namespace

absl::StatusOr<Filed> FileFailure(Database& db, const v1::Failure& failure, int64_t now) {
  const v1::Finding& finding = failure.finding();
  const std::string_view verdict = Name(static_cast<Verdict>(finding.verdict()));
  const std::string ops = absl::StrCat(" ", absl::StrJoin(finding.ops(), " "), " ");
  const std::string id = absl::StrFormat(
      "%08x",
      static_cast<uint32_t>(absl::ComputeCrc32c(absl::StrCat(finding.backend(), ops, verdict))));
  ABSL_ASSIGN_OR_RETURN(const auto known, db.Query("SELECT 1 FROM findings WHERE id = ?", {id}));
  ABSL_RETURN_IF_ERROR(
      db.Execute("INSERT INTO findings VALUES (?1, ?2, ?3, ?4, ?5, 'new', ?6, ?7, ?7, '') "
                 "ON CONFLICT DO UPDATE SET hits = hits + ?6, last_seen = ?7",
                 {id, finding.backend(), verdict, ops, finding.title(), finding.hits(), now}));
  ABSL_ASSIGN_OR_RETURN(const bool smallest, AddExample(db, id, failure.example()));
  if (smallest) {
    ABSL_RETURN_IF_ERROR(
        db.Execute("UPDATE findings SET description = ? WHERE id = ?", {ToColumn(finding), id}));
  }
  return Filed{id, known.empty()};
}

absl::Status ListFindings(Database& db, const v1::ListFindingsRequest& request,
                          v1::ListFindingsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query(absl::StrCat(kSelect,
                            "WHERE ?1 = 0 OR id IN (SELECT finding FROM campaign_findings WHERE "
                            "campaign = ?1) ORDER BY hits DESC, id"),
               {request.campaign_id()}));
  for (const Database::Row& row : rows)
    ABSL_RETURN_IF_ERROR(ReadFinding(row, *response.add_findings()));
  return absl::OkStatus();
}

absl::Status GetFinding(Database& db, const std::string& id, v1::GetFindingResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(absl::StrCat(kSelect, "WHERE id = ?"), {id}));
  if (rows.empty()) return absl::NotFoundError(absl::StrCat("there is no finding '", id, "'"));
  ABSL_RETURN_IF_ERROR(ReadFinding(rows[0], *response.mutable_finding()));
  ABSL_ASSIGN_OR_RETURN(
      const auto examples,
      db.Query("SELECT json FROM examples WHERE finding = ? ORDER BY size, rowid", {id}));
  for (const Database::Row& row : examples) {
    ABSL_ASSIGN_OR_RETURN(const Case example, ReadCaseJson(row.Text(0)));
    *response.add_examples() = ToProto(example);
  }
  return absl::OkStatus();
}

}  // namespace opdiff
