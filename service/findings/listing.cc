#include "service/findings/listing.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "checker/verdict.h"
#include "ops/operator.h"
#include "service/findings/findings.h"
#include "service/findings/severity.h"

namespace opdiff {
namespace {

constexpr size_t kMaxSearchWords = 100;
constexpr char kClosed[] = "('fixed', 'duplicate', 'not_a_bug')";

// A WHERE clause. Its parameters point into the request.
struct Filter {
  std::string sql = " WHERE true";
  std::vector<Database::Value> parameters;

  void Add(std::string_view condition, Database::Value value) {
    absl::StrAppend(&sql, " AND ", condition);
    parameters.push_back(value);
  }
};

// The rows of `versions` in which a finding shows.
std::string FailingVersions() {
  return absl::StrCat(" FROM versions WHERE verdict NOT IN (", v1::VERDICT_PASS, ", ",
                      v1::VERDICT_UNSUPPORTED, ")");
}

absl::Status FilterByVersions(const v1::ListFindingsRequest& request, Filter& filter) {
  const std::string fails = "id IN (SELECT finding" + FailingVersions();
  if (!request.backend().empty()) {
    filter.Add(
        absl::StrCat(
            "(? IN (backend, family) OR ", fails,
            " AND backend = ?) OR id IN (SELECT finding FROM blames WHERE blames.backend = ?))"),
        request.backend());
    filter.parameters.emplace_back(request.backend());
    filter.parameters.emplace_back(request.backend());
  }
  if (!request.version().empty())
    filter.Add(fails + " AND instr(version || '.', ? || '.') = 1)", request.version());
  if (request.change().empty()) return absl::OkStatus();
  if (request.change() != "regression" && request.change() != "fix") {
    return Invalid("unknown change '", request.change(), "'; expected regression or fix");
  }
  filter.Add(request.change() == "fix" ? "fixed_in != ?" : "regressed_in != ?", "");
  return absl::OkStatus();
}

absl::Status FilterByRank(Database& db, const v1::ListFindingsRequest& request, Filter& filter) {
  if (!request.severity().empty()) {
    ABSL_ASSIGN_OR_RETURN(const Severity severity, ParseSeverity(request.severity()));
    filter.Add("severity = ?", static_cast<int64_t>(severity));
  }
  if (!request.kind().empty()) {
    // In the order of FindingKind.
    constexpr std::string_view kKinds[] = {"defect", "limit", "disputed"};
    const auto* kind = std::ranges::find(kKinds, request.kind());
    if (kind == std::end(kKinds)) {
      return Invalid("unknown kind '", request.kind(), "'; expected ", absl::StrJoin(kKinds, ", "));
    }
    filter.Add("kind = ?", kind - std::begin(kKinds));
  }
  if (!request.group().empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, request.group()));
    ABSL_ASSIGN_OR_RETURN(const auto rows,
                          db.Query("SELECT rowid FROM findings WHERE id = ?", {id}));
    filter.Add("group_id = (SELECT group_id FROM findings WHERE rowid = ?)", rows.at(0).Int(0));
  }
  return absl::OkStatus();
}

// A name that is some operator's selects that one alone, and any other those that hold it.
absl::Status FilterByOperator(Database& db, const v1::ListFindingsRequest& request,
                              Filter& filter) {
  if (request.blamed_op().empty() != request.blamed_backend().empty()) {
    return Invalid("a cell of the matrix needs both an operator and a backend");
  }
  if (!request.blamed_op().empty()) {
    filter.Add("id IN (SELECT finding FROM blames WHERE op = ? AND blames.backend = ?)",
               request.blamed_op());
    filter.parameters.emplace_back(request.blamed_backend());
  }
  const std::string_view name = absl::StripAsciiWhitespace(request.op());
  if (name.empty()) return absl::OkStatus();
  constexpr char kExact[] =
      "instr(replace(lower(ops), '.', char(10)), char(10) || replace(lower(?), '.', char(10)) || "
      "char(10))";
  const auto named = [&](const Operator& op) { return absl::EqualsIgnoreCase(op.name, name); };
  ABSL_ASSIGN_OR_RETURN(
      const auto stored,
      db.Query(absl::StrCat("SELECT 1 FROM findings WHERE ", kExact, " LIMIT 1"), {name}));
  const bool whole = !stored.empty() || std::ranges::any_of(Operators(), named);
  filter.Add(whole ? kExact : "instr(lower(ops), lower(?))", name);
  return absl::OkStatus();
}

// SQL for a text in lower case and in one spelling.
std::string Folded(std::string_view sql) {
  return absl::StrCat("replace(replace(lower(", sql, "), 'imiz', 'imis'), 'ializ', 'ialis')");
}

absl::StatusOr<Filter> FilterOf(Database& db, const v1::ListFindingsRequest& request) {
  Filter filter;
  if (request.campaign_id() != 0) {
    filter.Add("id IN (SELECT finding FROM campaign_findings WHERE campaign = ?)",
               request.campaign_id());
  }
  ABSL_RETURN_IF_ERROR(FilterByVersions(request, filter));
  ABSL_RETURN_IF_ERROR(FilterByRank(db, request, filter));
  if (request.verdict() != v1::VERDICT_UNSPECIFIED) {
    if (!v1::Verdict_IsValid(request.verdict())) {
      return Invalid("verdict ", request.verdict(), " is not an opdiff.v1.Verdict");
    }
    filter.Add("verdict = ?", Name(static_cast<Verdict>(request.verdict())));
  }
  if (request.status() == "open") {
    filter.Add(absl::StrCat("(status IN ", kClosed, ") = ?"), 0);
  } else if (!request.status().empty()) {
    ABSL_RETURN_IF_ERROR(CheckStatus(request.status()));
    filter.Add("status = ?", request.status());
  }
  if (request.needs_optimizer()) filter.Add("needs_optimizer = ?", 1);
  ABSL_RETURN_IF_ERROR(FilterByOperator(db, request, filter));
  const std::vector<std::string_view> words =
      absl::StrSplit(request.search(), absl::ByAsciiWhitespace(), absl::SkipEmpty());
  if (words.size() > kMaxSearchWords) {
    return Invalid("the search has ", words.size(), " words; expected at most ", kMaxSearchWords);
  }
  // Unlike LIKE, instr gives no character a meaning.
  for (const std::string_view word : words) {
    filter.Add(absl::StrCat("instr(", Folded("concat_ws(' ', id, title, ops, verdict, keywords)"),
                            ", ", Folded("?"), ")"),
               word);
  }
  return filter;
}

// Keeps one of each group's selected findings of a kind. A closed one never hides an open one.
void KeepFirstOfGroups(Filter& filter) {
  filter.sql += absl::StrCat(
      " AND rowid NOT IN (SELECT member FROM (SELECT rowid AS member, row_number() OVER ("
      "PARTITION BY group_id, kind ORDER BY status IN ",
      kClosed, ", ", kBySeverity, ") AS place FROM findings INDEXED BY findings_by_group_id",
      filter.sql,
      " AND group_id IN (SELECT cause_group FROM findings WHERE cause_group != id)) "
      "WHERE place > 1)");
  const std::vector<Database::Value> again = filter.parameters;
  filter.parameters.insert(filter.parameters.end(), again.begin(), again.end());
}

absl::StatusOr<std::string> OrderOf(const v1::ListFindingsRequest& request) {
  constexpr std::string_view kNumbers[] = {"severity", "hits", "last_seen", "first_seen"};
  constexpr std::string_view kWords[] = {"title", "backend", "verdict", "status"};
  const std::string_view column = request.sort().empty() ? kNumbers[0] : request.sort();
  const bool number = std::ranges::count(kNumbers, column) > 0;
  if (!number && std::ranges::count(kWords, column) == 0) {
    return Invalid("cannot sort by '", column, "'; expected ", absl::StrJoin(kNumbers, ", "), ", ",
                   absl::StrJoin(kWords, ", "));
  }
  if (column == "severity") {
    return absl::StrCat(" ORDER BY kind, ",
                        request.reverse() ? "severity, weight, hits, id DESC" : kBySeverity);
  }
  return absl::StrCat(" ORDER BY kind, ", column, number ? "" : " COLLATE NOCASE",
                      number != request.reverse() ? " DESC" : "", ", id",
                      request.reverse() ? " DESC" : "");
}

}  // namespace

absl::Status ListFindings(Database& db, const v1::ListFindingsRequest& request,
                          v1::ListFindingsResponse& response) {
  if (request.offset() < 0 || request.limit() < 0) {
    return Invalid("offset ", request.offset(), " and limit ", request.limit(),
                   "; expected neither to be negative");
  }
  ABSL_ASSIGN_OR_RETURN(Filter filter, FilterOf(db, request));
  if (request.grouped()) KeepFirstOfGroups(filter);
  ABSL_ASSIGN_OR_RETURN(const std::string order, OrderOf(request));
  ABSL_ASSIGN_OR_RETURN(const auto total,
                        db.Query("SELECT count(*) FROM findings" + filter.sql, filter.parameters));
  response.set_total(total[0].Int(0));
  filter.parameters.emplace_back(request.limit() == 0 ? -1 : request.limit());
  filter.parameters.emplace_back(request.offset());
  ABSL_ASSIGN_OR_RETURN(
      std::vector<v1::Finding> page,
      SelectFindings(db, absl::StrCat(filter.sql, order, " LIMIT ? OFFSET ?"), filter.parameters));
  ABSL_ASSIGN_OR_RETURN(const auto blames,
                        db.Query("SELECT finding, cases FROM blames WHERE op = ? AND backend = ?",
                                 {request.blamed_op(), request.blamed_backend()}));
  for (const Database::Row& row : blames) (*response.mutable_blamed())[row.Text(0)] = row.Int(1);
  for (v1::Finding& finding : page) *response.add_findings() = std::move(finding);
  ABSL_ASSIGN_OR_RETURN(
      const auto backends,
      db.Query(
          absl::StrCat("SELECT * FROM (SELECT DISTINCT backend FROM findings) UNION "
                       "SELECT * FROM (SELECT DISTINCT backend",
                       FailingVersions(),
                       ") UNION SELECT * FROM (SELECT DISTINCT backend FROM blames) ORDER BY 1")));
  for (const Database::Row& row : backends) response.add_backends(row.Text(0));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FilteredIds(Database& db,
                                                     const v1::ListFindingsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Filter filter, FilterOf(db, request));
  if (filter.parameters.empty()) return Invalid("no finding is named; expected ids or a filter");
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query(absl::StrCat("SELECT id FROM findings", filter.sql, " ORDER BY kind, ", kBySeverity),
               filter.parameters));
  std::vector<std::string> ids;
  ids.reserve(rows.size());
  for (const Database::Row& row : rows) ids.push_back(row.Text(0));
  return ids;
}

}  // namespace opdiff
