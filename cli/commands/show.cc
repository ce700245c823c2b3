// `findings show`: all that is known of one finding.
#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/commands/commands.h"
#include "cli/commands/findings.h"
#include "corpus/json/case_json.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings/case_listing.h"
#include "service/findings/explanation_text.h"
#include "service/findings/versions.h"
#include "wire/precision.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Of each output.
constexpr size_t kShownElements = 8;

struct WrongElement {
  std::string output;
  Dims index;
  std::string legal;
  // Each backend that gave an output of the right type and shape, and its value.
  std::vector<std::pair<std::string, std::string>> values;
};

absl::StatusOr<std::vector<WrongElement>> FirstWrongElements(const v1::GetFindingResponse& found) {
  const auto& opinions = found.finding().explanation().opinions();
  std::vector<WrongElement> elements;
  for (int k = 0; k < found.expected_size(); ++k) {
    const v1::ExpectedOutput& expected = found.expected(k);
    std::set<int64_t> positions;
    std::vector<std::pair<std::string, Tensor>> outputs;
    for (const v1::ExpectedOutput::Wrong& wrong : expected.wrong()) {
      positions.insert(wrong.elements().begin(), wrong.elements().end());
      const auto opinion = std::ranges::find(opinions, wrong.backend(), &v1::Judgement::backend);
      ABSL_ASSIGN_OR_RETURN(Tensor output, FromProto(opinion->outputs(k)));
      outputs.emplace_back(wrong.backend(), std::move(output));
    }
    while (positions.size() > kShownElements) positions.erase(std::prev(positions.end()));
    for (const int64_t i : positions) {
      elements.push_back({expected.nominal().name(), Coordinates(expected.nominal().dims(), i),
                          expected.legal(static_cast<int>(i))});
      for (const auto& [backend, output] : outputs) {
        elements.back().values.emplace_back(backend, ElementToString(output, i));
      }
    }
  }
  return elements;
}

template <typename Field>
Json ListJson(const Field& field) {
  return std::vector(field.begin(), field.end());
}

absl::StatusOr<Json> PrecisionJson(const v1::Precision& message) {
  constexpr const char* kOperands[] = {"", "tf32", "bfloat16", "float16"};
  ABSL_ASSIGN_OR_RETURN(const Precision precision, FromProto(message));
  Json json = {{"accumulator", nullptr}, {"matmul", nullptr}, {"extra_ulps", precision.extra_ulps}};
  if (precision.accumulator) json["accumulator"] = Name(*precision.accumulator);
  if (precision.matmul != Precision::Operands::kExact) json["matmul"] = kOperands[message.matmul()];
  return json;
}

absl::StatusOr<Json> ExplanationJson(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  Json json = {{"conditions", ListJson(why.conditions())},
               {"failing_types", ListJson(why.failing_types())},
               {"passing_types", ListJson(why.passing_types())},
               {"failing_opsets", ListJson(why.failing_opsets())},
               {"passing_opsets", ListJson(why.passing_opsets())},
               {"passing_change", why.passing_change()},
               {"passing_case", nullptr},
               {"opinions", Json::array()},
               {"optimization", why.optimization()},
               {"passes", ListJson(why.passes())},
               {"targets", ListJson(why.targets())},
               {"runs", why.runs()},
               {"failed_runs", why.failed_runs()},
               {"flaky", why.failed_runs() < why.runs()},
               {"largest_error", why.has_largest_error() ? Json(why.largest_error()) : Json()},
               {"unusual", ListJson(why.unusual())},
               {"memory_fault", nullptr},
               {"origin", why.origin()},
               {"rewritten_case", nullptr},
               {"text", Json::object()}};
  if (why.memory_fault() != v1::MEMORY_FAULT_UNSPECIFIED) {
    json["memory_fault"] = absl::AsciiStrToLower(
        absl::StripPrefix(v1::MemoryFault_Name(why.memory_fault()), "MEMORY_FAULT_"));
  }
  ABSL_ASSIGN_OR_RETURN(json["precision"], PrecisionJson(why.precision()));
  if (why.has_passing_case()) {
    ABSL_ASSIGN_OR_RETURN(const Case passing, FromProto(why.passing_case()));
    json["passing_case"] = Json::parse(WriteCaseJson(passing));
  }
  if (why.has_rewritten_case()) {
    ABSL_ASSIGN_OR_RETURN(const Case rewritten, FromProto(why.rewritten_case()));
    json["rewritten_case"] = Json::parse(WriteCaseJson(rewritten));
  }
  for (const v1::Judgement& opinion : why.opinions()) {
    json["opinions"].push_back({{"backend", opinion.backend()},
                                {"verdict", VerdictName(opinion.verdict())},
                                {"detail", opinion.detail()}});
  }
  for (const auto& [label, sentence] : ExplanationText(finding)) json["text"][label] = sentence;
  return json;
}

absl::Status PrintAsJson(const v1::GetFindingResponse& found, const Case& smallest,
                         const std::vector<WrongElement>& elements) {
  Json line = FindingJson(found.finding());
  line["case"] = Json::parse(WriteCaseJson(smallest));
  line["nodes"] = smallest.nodes.size();
  line["input_elements"] = LeafElements(smallest);
  line["session"] = ToString(smallest.session);
  ABSL_ASSIGN_OR_RETURN(line["explanation"], ExplanationJson(found.finding()));
  for (const char* list :
       {"wrong_elements", "versions", "history", "group_members", "duplicates"}) {
    line[list] = Json::array();
  }
  for (const v1::Finding& one : found.duplicates()) line["duplicates"].push_back(one.id());
  for (const v1::Finding& member : found.group_members())
    line["group_members"].push_back(member.id());
  for (const WrongElement& element : elements) {
    Json values = Json::object();
    for (const auto& [backend, value] : element.values) values[backend] = value;
    line["wrong_elements"].push_back({{"output", element.output},
                                      {"index", element.index},
                                      {"expected", element.legal},
                                      {"values", values}});
  }
  for (const v1::VersionResult& result : found.versions()) {
    line["versions"].push_back(VersionJson(result));
  }
  const VersionSummary summary = SummarizeVersions(found);
  line["version_summary"] = summary.text;
  for (const v1::Event& event : found.history()) {
    line["history"].push_back({{"time", event.time()},
                               {"status", event.status()},
                               {"note", event.note()},
                               {"team", event.team()}});
  }
  PrintJson(line);
  return absl::OkStatus();
}

void PrintSection(std::string_view heading, Rows rows) {
  if (rows.empty()) return;
  std::cout << "\n" << heading << ":\n";
  for (std::vector<std::string>& row : rows) row[0].insert(0, "  ");
  PrintTable(rows);
}

Rows Listing(const Case& c) {
  Rows rows;
  for (const std::string_view line : absl::StrSplit(CaseListing(c), '\n', absl::SkipEmpty())) {
    rows.push_back({std::string(line)});
  }
  return rows;
}

// Backends that give the same value share it, since every SIMD target has an opinion.
Rows ElementRows(const std::vector<WrongElement>& elements) {
  Rows rows;
  for (const WrongElement& element : elements) {
    std::vector<std::pair<std::string, std::string>> groups;
    for (const auto& [backend, value] : element.values) {
      const auto same = std::ranges::find(groups, value, [](const auto& one) { return one.first; });
      if (same == groups.end()) {
        groups.emplace_back(value, backend);
      } else {
        absl::StrAppend(&same->second, ", ", backend);
      }
    }
    std::string values;
    for (const auto& [value, backends] : groups) {
      absl::StrAppend(&values, values.empty() ? "" : "; ", value, " from ", backends);
    }
    rows.push_back({element.output + ToString(element.index), "expected " + element.legal, values});
  }
  return rows;
}

absl::Status PrintInWords(const v1::GetFindingResponse& found, const Case& smallest,
                          const std::vector<WrongElement>& elements) {
  const v1::Finding& finding = found.finding();
  std::cout << Printable(finding.title()) << "\n\n";
  Rows facts = {{"Id", finding.id()},
                {"Status", finding.status()},
                {"Versions", SummarizeVersions(found).text},
                {"Duplicate of", finding.duplicate_of()},
                {"Upstream", finding.upstream_link()},
                {"Hits", absl::StrCat(finding.hits(), ", from ", When(finding.first_seen()), " to ",
                                      When(finding.last_seen()))},
                {"Verdict", VerdictName(finding.verdict())},
                {"Detail", finding.detail()},
                {"Session", ToString(smallest.session)}};
  std::erase_if(facts, [](const auto& row) { return row[1].empty(); });
  for (const auto& [label, sentence] : ExplanationText(finding)) facts.push_back({label, sentence});
  PrintTable(facts);

  PrintSection("Smallest case", Listing(smallest));
  if (finding.explanation().has_rewritten_case()) {
    ABSL_ASSIGN_OR_RETURN(const Case rewritten, FromProto(finding.explanation().rewritten_case()));
    PrintSection("Rewritten as", Listing(rewritten));
  }
  PrintSection("First wrong elements", ElementRows(elements));
  if (finding.explanation().has_passing_case()) {
    ABSL_ASSIGN_OR_RETURN(const Case passing, FromProto(finding.explanation().passing_case()));
    PrintSection("Nearest case that passes", Listing(passing));
  }
  Rows members;
  for (const v1::Finding& member : found.group_members()) {
    members.push_back({member.id(), member.severity(), member.status(), member.title()});
  }
  PrintSection("With this cause", members);
  Rows duplicates;
  for (const v1::Finding& one : found.duplicates()) duplicates.push_back({one.id(), one.title()});
  PrintSection("Duplicates", duplicates);
  Rows versions;
  for (const v1::VersionResult& result : found.versions()) {
    versions.push_back(
        {When(result.time()), BackendAndVersion(result), VerdictName(result.verdict())});
  }
  PrintSection("Versions", versions);
  Rows history;
  for (const v1::Event& event : found.history()) {
    history.push_back({When(event.time()), event.status().empty() ? "note" : event.status(),
                       event.team().empty() ? event.note()
                                            : absl::StrCat("[", event.team(), "] ", event.note())});
  }
  PrintSection("History", history);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> ShowFinding(const CommonFlags& common, const ShowFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  v1::GetFindingRequest request;
  request.set_id(ToUtf8(flags.id));
  request.set_recipes(true);
  ABSL_ASSIGN_OR_RETURN(const auto found, connection.Call(&v1::Triage::Stub::GetFinding, request));
  ABSL_ASSIGN_OR_RETURN(const Case smallest, FromProto(found.examples(0)));
  if (flags.print_case) {
    std::cout << WriteCaseJson(smallest);
    return 0;
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<WrongElement> elements, FirstWrongElements(found));
  ABSL_RETURN_IF_ERROR(common.json ? PrintAsJson(found, smallest, elements)
                                   : PrintInWords(found, smallest, elements));
  return 0;
}

}  // namespace opdiff::cli
