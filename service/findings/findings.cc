#include "service/findings/findings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "checker/verdict.h"
#include "corpus/json/case_json.h"
#include "service/findings/case_data.h"
#include "service/findings/ranking.h"
#include "service/findings/severity.h"
#include "service/storage/state.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr size_t kPageBytes = 1 << 20;

constexpr char kSelect[] =
    "SELECT id, family, verdict, status, upstream_link, duplicate_of, hits, first_seen, last_seen, "
    "backend, backend_version, ops, title, detail, kind, severity, computed_severity, "
    "severity_reason, chosen_severity IS NOT NULL, met_by_model, regressed_in, fixed_in, group_id, "
    "(SELECT count(*) FROM findings AS member WHERE member.group_id = findings.group_id) "
    "FROM findings";

v1::Verdict VerdictOf(std::string_view name) {
  return static_cast<v1::Verdict>(ParseVerdict(name).value_or(Verdict::kUnjudged));
}

v1::Finding FromRow(const Database::Row& row) {
  v1::Finding finding;
  finding.set_id(row.Text(0));
  finding.set_backend_family(row.Text(1));
  finding.set_verdict(VerdictOf(row.Text(2)));
  finding.set_status(row.Text(3));
  finding.set_upstream_link(row.Text(4));
  finding.set_duplicate_of(row.Text(5));
  finding.set_hits(row.Int(6));
  finding.set_first_seen(row.Int(7));
  finding.set_last_seen(row.Int(8));
  finding.set_backend(row.Text(9));
  finding.set_backend_version(row.Text(10));
  for (const std::string_view op : absl::StrSplit(row.Text(11), '\n', absl::SkipEmpty())) {
    finding.add_ops(op);
  }
  finding.set_title(row.Text(12));
  finding.set_detail(row.Text(13));
  finding.set_declared_limit(static_cast<FindingKind>(row.Int(14)) == FindingKind::kDeclaredLimit);
  finding.set_severity(Name(static_cast<Severity>(row.Int(15))));
  finding.set_severity_overridden(row.Int(18) != 0);
  finding.set_severity_reason(finding.severity_overridden()
                                  ? absl::StrCat("set by a person; computed as ",
                                                 Name(static_cast<Severity>(row.Int(16))), ": ",
                                                 row.Text(17))
                                  : row.Text(17));
  finding.set_met_by_model(row.Int(19) != 0);
  finding.set_regressed_in(row.Text(20));
  finding.set_fixed_in(row.Text(21));
  finding.set_group(row.Text(22));
  finding.set_group_size(static_cast<int>(row.Int(23)));
  return finding;
}

absl::Status ReadHistory(Database& db, const std::string& id, v1::GetFindingResponse& response) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT time, status, note, team FROM history WHERE finding = ? ORDER BY rowid",
               {id}));
  for (const Database::Row& row : rows) {
    v1::Event& event = *response.add_history();
    event.set_time(row.Int(0));
    event.set_status(row.Text(1));
    event.set_note(row.Text(2));
    event.set_team(row.Text(3));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadVersions(Database& db, const std::string& id, v1::GetFindingResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query("SELECT backend, version, verdict, detail, time, status "
                                 "FROM versions WHERE finding = ? ORDER BY rowid",
                                 {id}));
  for (const Database::Row& row : rows) {
    v1::VersionResult& result = *response.add_versions();
    result.set_finding_id(id);
    result.set_backend(row.Text(0));
    result.set_backend_version(row.Text(1));
    result.set_verdict(static_cast<v1::Verdict>(row.Int(2)));
    result.set_detail(row.Text(3));
    result.set_time(row.Int(4));
    result.set_status(row.Text(5));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Finding>> SelectFindings(
    Database& db, std::string_view clauses, const std::vector<Database::Value>& parameters) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(absl::StrCat(kSelect, clauses), parameters));
  std::vector<v1::Finding> findings;
  findings.reserve(rows.size());
  for (const Database::Row& row : rows) findings.push_back(FromRow(row));
  return findings;
}

absl::Status CheckStatus(std::string_view status) {
  if (std::ranges::count(kStatuses, status) > 0) return absl::OkStatus();
  return Invalid("unknown status '", status, "'; expected ", absl::StrJoin(kStatuses, ", "));
}

absl::StatusOr<std::string> ResolveId(Database& db, std::string_view prefix) {
  const std::string start = absl::AsciiStrToLower(absl::StripAsciiWhitespace(prefix));
  if (start.empty()) return Invalid("the id of the finding is empty");
  // Ids are hexadecimal.
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT id FROM findings WHERE id >= ?1 AND id < ?1 || 'g' ORDER BY id LIMIT 2",
               {start}));
  if (rows.empty()) {
    ABSL_ASSIGN_OR_RETURN(const auto merged,
                          db.Query("SELECT finding FROM merged WHERE id = ?", {start}));
    if (!merged.empty()) return merged[0].Text(0);
    return absl::NotFoundError(absl::StrCat("there is no finding '", prefix, "'"));
  }
  if (rows.size() > 1) {
    return Invalid("several ids begin with '", prefix, "', such as ", rows[0].Text(0), " and ",
                   rows[1].Text(0), "; give more of it");
  }
  return rows[0].Text(0);
}

absl::StatusOr<v1::Finding> ReadFinding(Database& db, std::string_view prefix) {
  ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, prefix));
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(absl::StrCat(kSelect, " WHERE id = ?"), {id}));
  v1::Finding finding = FromRow(rows[0]);
  ABSL_ASSIGN_OR_RETURN(const auto explanations,
                        db.Query("SELECT json FROM explanations WHERE finding = ?", {id}));
  for (const Database::Row& row : explanations) {
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(0), *finding.mutable_explanation()));
  }
  return finding;
}

absl::StatusOr<v1::StoredFinding> ReadStoredFinding(Database& db, std::string_view prefix) {
  v1::StoredFinding stored;
  ABSL_ASSIGN_OR_RETURN(*stored.mutable_finding(), ReadFinding(db, prefix));
  const std::string& id = stored.finding().id();
  ABSL_ASSIGN_OR_RETURN(
      const auto triggers,
      db.Query("SELECT json FROM triggers WHERE finding = ? ORDER BY rowid", {id}));
  for (const Database::Row& row : triggers) {
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(0), *stored.add_triggers()));
  }
  ABSL_ASSIGN_OR_RETURN(const auto examples,
                        db.Query("SELECT json, backend, runs, failed_runs FROM examples "
                                 "WHERE finding = ? ORDER BY flaws, size, rowid",
                                 {id}));
  for (const Database::Row& row : examples) {
    ABSL_ASSIGN_OR_RETURN(const Case c, ReadCaseJson(row.Text(0)));
    v1::StoredFinding::Example& example = *stored.add_examples();
    *example.mutable_case_() = ToProto(c);
    example.set_backend(row.Text(1));
    example.set_runs(static_cast<int>(row.Int(2)));
    example.set_failed_runs(static_cast<int>(row.Int(3)));
  }
  return stored;
}

absl::Status DumpFindings(Database& db, const v1::DumpFindingsRequest& request,
                          v1::DumpFindingsResponse& response) {
  std::string only;
  if (!request.id().empty()) {
    ABSL_ASSIGN_OR_RETURN(only, ResolveId(db, request.id()));
  }
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT id, family FROM findings WHERE id > ? AND ? IN ('', id) ORDER BY id",
               {request.after(), only}));
  size_t bytes = 0;
  for (const Database::Row& row : rows) {
    if (!request.families().empty() && std::ranges::count(request.families(), row.Text(1)) == 0) {
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(v1::StoredFinding stored, ReadStoredFinding(db, row.Text(0)));
    if (!request.recipes()) ABSL_RETURN_IF_ERROR(ExpandRecipes(stored));
    bytes += stored.ByteSizeLong();
    *response.add_findings() = std::move(stored);
    if (bytes >= kPageBytes) break;
  }
  return absl::OkStatus();
}

absl::Status CountFindings(Database& db, v1::CountFindingsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(
      const auto counts,
      db.Query("SELECT family, verdict, status, count(*), sum(kind = ?) FROM findings "
               "GROUP BY 1, 2, 3",
               {static_cast<int64_t>(FindingKind::kDeclaredLimit)}));
  for (const Database::Row& row : counts) {
    v1::CountFindingsResponse::Count& count = *response.add_counts();
    count.set_backend_family(row.Text(0));
    count.set_verdict(VerdictOf(row.Text(1)));
    count.set_status(row.Text(2));
    count.set_findings(row.Int(3));
    count.set_declared_limits(row.Int(4));
  }
  ABSL_ASSIGN_OR_RETURN(const auto times,
                        db.Query("SELECT family, max(time) FROM announcements GROUP BY 1"));
  for (const Database::Row& row : times) (*response.mutable_last_new())[row.Text(0)] = row.Int(1);
  return absl::OkStatus();
}

absl::Status GetFinding(Database& db, const std::string& prefix, v1::GetFindingResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const v1::StoredFinding stored, ReadStoredFinding(db, prefix));
  *response.mutable_finding() = stored.finding();
  const std::string& id = response.finding().id();
  for (const auto& example : stored.examples()) *response.add_examples() = example.case_();
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<v1::Finding> members,
      SelectFindings(db,
                     absl::StrCat(" WHERE group_id = ? AND id != ? ORDER BY kind, ", kBySeverity),
                     {response.finding().group(), id}));
  response.mutable_group_members()->Add(members.begin(), members.end());
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Finding> duplicates,
                        SelectFindings(db, " WHERE duplicate_of = ? ORDER BY hits DESC, id", {id}));
  response.mutable_duplicates()->Add(duplicates.begin(), duplicates.end());
  ABSL_RETURN_IF_ERROR(ReadHistory(db, id, response));
  return ReadVersions(db, id, response);
}

}  // namespace opdiff
