#include "service/findings.h"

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

}  // namespace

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
