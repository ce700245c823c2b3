#include "cli/findings.h"

#include <iostream>

#include "absl/strings/str_split.h"
#include "checker/verdict.h"
#include "cli/connection.h"
#include "corpus/case_json.h"
#include "opdiff/v1/triage.grpc.pb.h"

namespace opdiff::cli {

Json FindingJson(const v1::Finding& finding) {
  return {{"id", finding.id()},
          {"backend", finding.backend()},
          {"verdict", Name(static_cast<Verdict>(finding.verdict()))},
          {"ops", std::vector(finding.ops().begin(), finding.ops().end())},
          {"title", finding.title()},
          {"status", finding.status()},
          {"hits", finding.hits()},
          {"backend_version", finding.backend_version()},
          {"detail", finding.detail()}};
}

void PrintFindings(const v1::ListFindingsResponse& list) {
  if (list.findings().empty()) std::cout << "No findings.\n";
  for (const bool disputed : {false, true}) {
    std::vector<std::vector<std::string>> rows = {{"ID", "STATUS", "VERDICT", "HITS", "TITLE"}};
    for (const v1::Finding& finding : list.findings()) {
      if ((finding.verdict() == v1::VERDICT_DISPUTED) != disputed) continue;
      rows.push_back({finding.id(), finding.status(),
                      std::string(Name(static_cast<Verdict>(finding.verdict()))),
                      absl::StrCat(finding.hits()), finding.title()});
    }
    if (rows.size() == 1) continue;
    if (disputed) std::cout << "\nDisputed: the specification can be read either way.\n";
    PrintTable(rows);
  }
}

absl::StatusOr<int> ListFindings(const CommonFlags& common) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(common));
  ABSL_ASSIGN_OR_RETURN(
      const auto list, connection.Call(&v1::Triage::Stub::ListFindings, v1::ListFindingsRequest()));
  if (!common.json) {
    PrintFindings(list);
    return 0;
  }
  for (const v1::Finding& finding : list.findings()) PrintJson(FindingJson(finding));
  return 0;
}

absl::StatusOr<int> ShowFinding(const CommonFlags& common, const ShowFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(common));
  v1::GetFindingRequest request;
  request.set_id(ToUtf8(flags.id));
  ABSL_ASSIGN_OR_RETURN(const auto found, connection.Call(&v1::Triage::Stub::GetFinding, request));
  const v1::Finding& finding = found.finding();
  ABSL_ASSIGN_OR_RETURN(const Case example, FromProto(found.examples(0)));
  if (flags.print_case) {
    std::cout << WriteCaseJson(example);
  } else if (common.json) {
    Json line = FindingJson(finding);
    line["case"] = Json::parse(WriteCaseJson(example));
    PrintJson(line);
  } else {
    std::cout << Printable(finding.title()) << "\n\n";
    PrintTable({{"id", finding.id()},
                {"status", finding.status()},
                {"hits", absl::StrCat(finding.hits())},
                {"detail", finding.detail()}});
    std::cout << "\nSmallest case:\n";
    for (const std::string_view line : absl::StrSplit(ToString(example), '\n', absl::SkipEmpty())) {
      std::cout << "  " << Printable(std::string(line)) << "\n";
    }
  }
  return 0;
}

}  // namespace opdiff::cli
