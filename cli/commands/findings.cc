#include "cli/commands/findings.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "checker/verdict.h"
#include "cli/commands/commands.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings/findings.h"
#include "service/findings/versions.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

absl::StatusOr<v1::ListFindingsRequest> ToRequest(const FilterFlags& flags) {
  v1::ListFindingsRequest request;
  request.set_search(ToUtf8(flags.search));
  request.set_backend(ToUtf8(flags.backend));
  request.set_status(ToUtf8(flags.status));
  request.set_op(ToUtf8(flags.op));
  request.set_severity(ToUtf8(flags.severity));
  request.set_kind(ToUtf8(flags.kind));
  request.set_group(ToUtf8(flags.group));
  request.set_version(ToUtf8(flags.version));
  request.set_change(ToUtf8(flags.change));
  if (flags.verdict.empty()) return request;
  const std::optional<Verdict> verdict = ParseVerdict(flags.verdict);
  if (!verdict) {
    return Invalid("--verdict is '", flags.verdict,
                   "'; expected mismatch, crash, timeout, rejected, accepted_invalid or disputed");
  }
  request.set_verdict(static_cast<v1::Verdict>(*verdict));
  return request;
}

absl::StatusOr<v1::UpdateFindingsRequest> ToRequest(const UpdateFlags& flags) {
  v1::UpdateFindingsRequest request;
  ABSL_ASSIGN_OR_RETURN(*request.mutable_filter(), ToRequest(flags.filter));
  v1::UpdateFindingRequest& change = *request.mutable_change();
  std::vector<std::string> words = flags.rest;
  if (!flags.id.empty() || !words.empty()) words.insert(words.begin(), flags.id);
  // No status is hexadecimal, as ids are. The server explains a word that is neither.
  const bool may_be_status = words.size() > 1 || request.filter().ByteSizeLong() > 0;
  if (!words.empty() && (CheckStatus(words.back()).ok() ||
                         (may_be_status && words.back().find_first_not_of(
                                               "0123456789abcdefABCDEF") != std::string::npos))) {
    change.set_status(ToUtf8(words.back()));
    words.pop_back();
  }
  for (const std::string& id : words) request.add_ids(ToUtf8(id));
  change.set_severity(ToUtf8(flags.severity));
  change.set_note(ToUtf8(flags.note));
  change.set_upstream_link(ToUtf8(flags.link));
  change.set_remove_upstream_link(flags.remove_link);
  change.set_duplicate_of(ToUtf8(flags.duplicate_of));
  return request;
}

std::string MatrixCell(const v1::Tally& tally) {
  const int64_t ran = tally.cases() - tally.unsupported();
  return ran > 0 ? absl::StrCat(tally.blamed(), "/", ran) : "unsupported";
}

}  // namespace

std::string VerdictName(v1::Verdict verdict) {
  return std::string(Name(static_cast<Verdict>(verdict)));
}

Json FindingJson(const v1::Finding& finding) {
  return {{"id", finding.id()},
          {"backend", finding.backend()},
          {"verdict", VerdictName(finding.verdict())},
          {"ops", std::vector(finding.ops().begin(), finding.ops().end())},
          {"title", finding.title()},
          {"status", finding.status()},
          {"hits", finding.hits()},
          {"backend_version", finding.backend_version()},
          {"detail", finding.detail()},
          {"first_seen", finding.first_seen()},
          {"last_seen", finding.last_seen()},
          {"upstream_link", finding.upstream_link()},
          {"duplicate_of", finding.duplicate_of()},
          {"severity", finding.severity()},
          {"severity_reason", finding.severity_reason()},
          {"severity_overridden", finding.severity_overridden()},
          {"declared_limit", finding.declared_limit()},
          {"met_by_model", finding.met_by_model()},
          {"group", finding.group()},
          {"group_size", finding.group_size()},
          {"regressed_in", finding.regressed_in()},
          {"fixed_in", finding.fixed_in()}};
}

Json VersionJson(const v1::VersionResult& result) {
  return {{"finding", result.finding_id()},
          {"backend", result.backend()},
          {"backend_version", result.backend_version()},
          {"verdict", VerdictName(result.verdict())},
          {"detail", result.detail()},
          {"time", result.time()},
          {"status", result.status()}};
}

std::string GroupSuffix(const v1::Finding& finding) {
  if (finding.group_size() < 2) return "";
  return absl::StrCat(" (+", finding.group_size() - 1, " with this cause)");
}

void PrintFindings(const std::vector<v1::Finding>& findings, bool grouped) {
  if (findings.empty()) return;
  std::vector<std::vector<std::string>> rows = {
      {"ID", "SEVERITY", "STATUS", "VERDICT", "HITS", "TITLE"}};
  for (const v1::Finding& finding : findings) {
    rows.push_back({finding.id(), finding.severity(), finding.status(),
                    VerdictName(finding.verdict()), absl::StrCat(finding.hits()),
                    finding.title() + (grouped ? GroupSuffix(finding) : "")});
  }
  PrintTable(rows);
}

absl::StatusOr<int> ListFindings(const CommonFlags& common, const ListFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(v1::ListFindingsRequest request, ToRequest(flags.filter));
  request.set_sort(ToUtf8(flags.sort));
  request.set_reverse(flags.reverse);
  request.set_limit(flags.limit);
  request.set_offset(flags.offset);
  // Who asks what fails on a version, or what changed, wants each finding.
  const bool grouped = !common.json && !flags.ungrouped && request.group().empty() &&
                       request.version().empty() && request.change().empty();
  request.set_grouped(grouped);
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  ABSL_ASSIGN_OR_RETURN(const auto list, connection.Call(&v1::Triage::Stub::ListFindings, request));
  if (common.json) {
    for (const v1::Finding& finding : list.findings()) PrintJson(FindingJson(finding));
    return 0;
  }
  const auto& findings = list.findings();
  const auto disputed = std::ranges::find(findings, v1::VERDICT_DISPUTED, &v1::Finding::verdict);
  const auto limits =
      std::ranges::find_if(findings.begin(), disputed, &v1::Finding::declared_limit);
  PrintFindings({findings.begin(), limits}, grouped);
  if (limits != disputed) {
    std::cout << "\nDeclared limits: the backend says that it does not take these.\n";
    PrintFindings({limits, disputed}, grouped);
  }
  if (disputed != findings.end()) {
    std::cout << "\nDisputed: the specification can be read either way.\n";
    PrintFindings({disputed, findings.end()}, grouped);
  }
  if (grouped &&
      std::ranges::any_of(findings, [](const auto& one) { return one.group_size() > 1; })) {
    std::cout << "\n`opdiff findings list --group ID` lists those with one cause.\n";
  }
  if (list.total() == 0) {
    std::cout << (list.backends().empty() ? "No findings.\n" : "No findings match.\n");
  } else if (findings.size() < list.total()) {
    std::cout << "\n" << findings.size() << " of " << list.total() << " findings shown.\n";
  }
  return 0;
}

absl::StatusOr<int> UpdateFinding(const CommonFlags& common, const UpdateFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const v1::UpdateFindingsRequest request, ToRequest(flags));
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  std::vector<v1::Finding> changed;
  if (request.ids_size() == 1 && request.filter().ByteSizeLong() == 0) {
    v1::UpdateFindingRequest one = request.change();
    one.set_id(request.ids(0));
    ABSL_ASSIGN_OR_RETURN(const auto updated,
                          connection.Call(&v1::Triage::Stub::UpdateFinding, one));
    changed = {updated.finding()};
  } else {
    ABSL_ASSIGN_OR_RETURN(const auto updated,
                          connection.Call(&v1::Triage::Stub::UpdateFindings, request));
    changed.assign(updated.findings().begin(), updated.findings().end());
  }
  if (common.json) {
    for (const v1::Finding& finding : changed) PrintJson(FindingJson(finding));
  } else {
    PrintFindings(changed);
  }
  return 0;
}

absl::StatusOr<int> Recheck(const CommonFlags& common, const std::vector<std::string>& ids) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  v1::RecheckRequest request;
  for (const std::string& id : ids) request.add_ids(ToUtf8(id));
  ABSL_RETURN_IF_ERROR(connection.NameBackends(*request.mutable_backends()));
  ABSL_ASSIGN_OR_RETURN(const auto response, connection.Call(&v1::Triage::Stub::Recheck, request));
  if (common.json) {
    for (const v1::VersionResult& result : response.results()) PrintJson(VersionJson(result));
  } else if (response.results().empty()) {
    std::cout << "No findings.\n";
  } else {
    std::vector<std::vector<std::string>> rows = {{"ID", "STATUS", "BACKEND", "VERDICT", "DETAIL"}};
    for (const v1::VersionResult& result : response.results()) {
      rows.push_back({result.finding_id(), result.status(), BackendAndVersion(result),
                      VerdictName(result.verdict()), result.detail()});
    }
    PrintTable(rows);
  }
  return 0;
}

absl::StatusOr<int> ShowMatrix(const CommonFlags& common) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  ABSL_ASSIGN_OR_RETURN(const auto matrix,
                        connection.Call(&v1::Triage::Stub::GetMatrix, v1::GetMatrixRequest()));
  if (common.json) {
    for (const v1::Tally& tally : matrix.tallies()) {
      PrintJson({{"op", tally.op()},
                 {"backend", tally.backend()},
                 {"cases", tally.cases()},
                 {"unsupported", tally.unsupported()},
                 {"failing", tally.failing()},
                 {"blamed", tally.blamed()}});
    }
    return 0;
  }
  if (matrix.tallies().empty()) {
    std::cout << "No campaign has run; `opdiff fuzz` starts one.\n";
    return 0;
  }
  std::set<std::string> backends;
  std::map<std::string, std::map<std::string, std::string>> cells;
  for (const v1::Tally& tally : matrix.tallies()) {
    backends.insert(tally.backend());
    cells[tally.op()][tally.backend()] = MatrixCell(tally);
  }
  std::vector<std::vector<std::string>> rows = {{"OPERATOR"}};
  rows[0].insert(rows[0].end(), backends.begin(), backends.end());
  for (const auto& [op, tried] : cells) {
    rows.push_back({op});
    for (const std::string& backend : backends) {
      rows.back().push_back(tried.contains(backend) ? tried.at(backend) : "-");
    }
  }
  std::cout << "Cases blamed on the operator, of the supported ones that hold it:\n\n";
  PrintTable(rows);
  return 0;
}

}  // namespace opdiff::cli
