// Writes report.md, the text of an exported bug report.
#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/version.h"
#include "ops/schema.h"
#include "re2/re2.h"
#include "service/export/issue_link.h"
#include "service/export/markdown.h"
#include "service/export/parts.h"
#include "service/findings/case_listing.h"
#include "service/findings/explanation_text.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

using markdown::Block;
using markdown::Inline;
using markdown::Quote;

constexpr int64_t kShownElements = 32;

// The ids and labels of its fields are in that file of the repository's .github/ISSUE_TEMPLATE.
constexpr char kOrtForm[] =
    "https://github.com/microsoft/onnxruntime/issues/new?template=08-general.yml";

std::string_view Summary(const Exhibit& exhibit) {
  const bool valid = exhibit.broken_rule.empty();
  switch (exhibit.finding.verdict()) {
    case v1::VERDICT_CRASH:
      return valid ? "The process dies on the model below."
                   : "The process dies on the invalid model below, which should give an error.";
    case v1::VERDICT_TIMEOUT:
      return valid ? "The model below does not finish."
                   : "The invalid model below does not finish, and should give an error.";
    case v1::VERDICT_REJECTED:
      return "The model below is valid, and is refused with an error.";
    case v1::VERDICT_ACCEPTED_INVALID:
      return "The model below is invalid, and gives outputs where it should give an error.";
    case v1::VERDICT_DISPUTED:
      return "This may be no defect: the specification can be read in two ways for the model "
             "below, and the backend takes the one that opdiff does not.";
    default:
      return "The model below gives a wrong result.";
  }
}

// The outputs that the backend gave, if they were kept.
std::vector<Tensor> Got(const Exhibit& exhibit) {
  std::vector<Tensor> outputs;
  for (const v1::Judgement& opinion : exhibit.finding.explanation().opinions()) {
    if (opinion.backend() != exhibit.finding.backend()) continue;
    for (const v1::Tensor& output : opinion.outputs()) {
      if (absl::StatusOr<Tensor> tensor = FromProto(output); tensor.ok())
        outputs.push_back(*tensor);
    }
  }
  return outputs;
}

// The pages of the standard operators. Only a case that opdiff evaluated surely has no others.
std::string SpecificationLinks(const Exhibit& exhibit) {
  std::set<std::string> links;
  for (const Node& node : exhibit.smallest.nodes) {
    if (node.domain != kOnnxDomain || OnnxSchemas(node.op).empty()) continue;
    links.insert(
        absl::StrFormat("[%1$s](https://onnx.ai/onnx/operators/onnx__%1$s.html)", node.op));
  }
  return links.empty() ? "" : absl::StrCat(" (", absl::StrJoin(links, ", "), ")");
}

std::string Expected(const Exhibit& exhibit) {
  if (!exhibit.broken_rule.empty()) {
    return "### Expected\n\nAn error, because the model breaks this rule:\n\n" +
           Quote(exhibit.broken_rule);
  }
  if (exhibit.basis == Exhibit::Basis::kNone) return "";
  const std::vector<Tensor> got = Got(exhibit);
  std::string listing;
  for (size_t i = 0; i < exhibit.expected.size(); ++i) {
    absl::StrAppend(&listing, "output ", exhibit.smallest.outputs[i].name, "\n  expected ",
                    ToString(exhibit.expected[i].nominal(), kShownElements), "\n");
    if (i < got.size())
      absl::StrAppend(&listing, "  got      ", ToString(got[i], kShownElements), "\n");
  }
  const std::string basis =
      exhibit.basis == Exhibit::Basis::kSpecification
          ? absl::StrCat("The expected values follow the specification",
                         SpecificationLinks(exhibit),
                         ", computed in float64 or exact integers. An element counts as wrong only "
                         "outside an interval that allows for rounding, any order of summation, "
                         "fused multiply-add, wider intermediates and flushed subnormals.")
          : "opdiff has no specification for this model. The expected values are the recorded "
            "ones, or those of other backends, and are compared at half their digits.";
  return absl::StrCat("### Expected\n\n", Quote(listing), basis, "\n\n");
}

std::string Model(const Exhibit& exhibit) {
  std::string text = "### The model\n\n" + Quote(CaseListing(exhibit.smallest));
  if (const v1::Explanation& why = exhibit.finding.explanation(); why.has_rewritten_case()) {
    if (const absl::StatusOr<Case> rewritten = FromProto(why.rewritten_case()); rewritten.ok()) {
      absl::StrAppend(&text, "It is rewritten as:\n\n", Quote(CaseListing(*rewritten)));
    }
  }
  for (const std::string& remark : exhibit.remarks) absl::StrAppend(&text, remark, "\n\n");
  if (!exhibit.smallest.notes.empty()) {
    absl::StrAppend(&text, "Notes on the case:\n\n",
                    Quote(absl::StrJoin(exhibit.smallest.notes, "\n")));
  }
  return text;
}

std::string Conditions(const v1::Finding& finding) {
  std::string table;
  for (const auto& [label, sentence] : ExplanationText(finding)) {
    absl::StrAppendFormat(&table, "%-14s %s\n", label, OnOneLine(sentence));
  }
  if (table.empty()) return "";
  std::string text = "### When it happens\n\n" + Quote(table);
  if (!finding.explanation().has_passing_case()) return text;
  if (const absl::StatusOr<Case> passing = FromProto(finding.explanation().passing_case());
      passing.ok()) {
    absl::StrAppend(&text, "The nearest model that is right:\n\n", Quote(CaseListing(*passing)));
  }
  return text;
}

std::string Steps(const Exhibit& exhibit, const Script& script) {
  static const LazyRE2 kRelease = {R"(\d+(\.\d+)*)"};
  const std::string& version = exhibit.finding.backend_version();
  std::string text;
  const Session& session = exhibit.smallest.session;
  std::string packages = "onnx numpy";
  if (exhibit.on_onnx_runtime()) {
    absl::StrAppend(&packages, " onnxruntime",
                    RE2::FullMatch(version, *kRelease) ? "==" + version : "");
    absl::StrAppend(&text, "It was seen with the CPU execution provider",
                    session.threads == 1 ? " on one thread" : "", ", at ",
                    exhibit.unoptimized() ? "`ORT_DISABLE_ALL`" : "`ORT_ENABLE_ALL`", ". ");
  } else if (!exhibit.backend_command.empty()) {
    text += "The script starts the backend by its `COMMAND`, and needs opdiff's Python kit. ";
  } else {
    text += "First point the function `run(model, inputs)` of the script at your runtime. ";
  }
  if (session != Session()) absl::StrAppend(&text, "The session had ", ToString(session), ". ");
  if (!session.earlier_feeds.empty()) {
    absl::StrAppend(&text, "The data sets are its feeds, in order, and `test_data_set_",
                    session.earlier_feeds.size(), "` is the one that fails. ");
  }
  absl::StrAppend(&text, "The script exits with 1 while the failure shows, and 0 once it is gone. ",
                  script.needs_files
                      ? "The case is too large to spell out, so the script needs the rest of its "
                        "folder: `model.onnx` and the `.pb` files."
                      : "It needs no other file.",
                  "\n\n", Block(absl::StrCat("pip install ", packages, "\npython repro.py"), "sh"));
  return text;
}

std::string Versions(const Exhibit& exhibit) {
  return exhibit.versions.text.empty() ? "" : "### Versions\n\n" + Quote(exhibit.versions.text);
}

std::string Urgency(const Exhibit& exhibit) {
  const v1::Finding& finding = exhibit.finding;
  return Quote(absl::StrCat("Severity ", finding.severity(), ": ", finding.severity_reason()));
}

// The form's other fields. Its menus cannot be set through the link.
std::string SystemInformation(const v1::Finding& finding) {
  return absl::StrCat(
      "## System information\n\n"
      "- Platform: Linux\n"
      "- OS Version: (yours)\n"
      "- ONNX Runtime Installation: (Released Package, or Built from Source)\n"
      "- ONNX Runtime Version or Commit ID: ",
      Inline(finding.backend_version()),
      "\n- ONNX Runtime API: Python\n"
      "- Architecture: (yours)\n"
      "- Execution Provider: Default CPU\n\n");
}

}  // namespace

std::string WriteReport(const Exhibit& exhibit, const Script& script) {
  const v1::Finding& finding = exhibit.finding;
  const std::vector<std::string> description = {absl::StrCat(Summary(exhibit), "\n\n"),
                                                Quote(finding.detail()),
                                                Versions(exhibit),
                                                Model(exhibit),
                                                Expected(exhibit),
                                                Conditions(finding)};
  const std::string steps = Steps(exhibit, script);
  const std::string body = absl::StrCat(
      "## Describe the issue\n\n", absl::StrJoin(description, ""), "## To reproduce\n\n", steps,
      "<details><summary>repro.py</summary>\n\n", Block(script.text, "python"), "</details>\n\n");
  std::string text = absl::StrCat("# ", Inline(finding.title()), "\n\n");
  if (exhibit.on_onnx_runtime()) {
    const std::string link =
        IssueLink(kOrtForm, {{"title", {OnOneLine(finding.title())}},
                             {"ort-version", {OnOneLine(finding.backend_version())}},
                             {"urgency", {Urgency(exhibit)}},
                             {"reproducibility", {steps, "(Paste repro.py here.)"}},
                             {"issue-descript", description}});
    absl::StrAppend(&text, "[Open ONNX Runtime's issue form, filled in](", link,
                    "), then paste the script and give the system information.\n\n", body,
                    "## Urgency\n\n", Urgency(exhibit), SystemInformation(finding));
  } else {
    text += body;
  }
  const std::string backend = absl::StrCat(finding.backend(), " ", finding.backend_version());
  return absl::StrCat(text, "Found by opdiff ", kVersion, " on the backend ",
                      Inline(std::string(absl::StripAsciiWhitespace(backend))), " (finding ",
                      Inline(finding.id()), ").\n");
}

}  // namespace opdiff
