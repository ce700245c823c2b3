#include "service/export/export.h"

#include <algorithm>

#include "backends/client/external.h"
#include "checker/loose.h"
#include "checker/opinions.h"
#include "corpus/json/case_json.h"
#include "service/export/parts.h"
#include "service/findings/expected.h"
#include "service/findings/findings.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

// A hang need only be told from an answer here, so it gets this share of the timeout.
constexpr double kPatience = 0.2;

bool Fails(ExternalBackend& backend, const ExportOptions& options, const Oracle& oracle,
           const v1::Finding& finding) {
  std::vector<Opinion> opinions = {
      {backend.info(), backend.RunAs(oracle.subject(), options, {.patience = kPatience})}};
  JudgeAll(oracle, opinions);
  return opinions[0].judgement.verdict == static_cast<Verdict>(finding.verdict());
}

ExportOptions OptionsFor(BackendPool& pool, const Oracle& oracle, Exhibit& exhibit) {
  const absl::StatusOr<Backend*> backend = pool.Get(exhibit.finding.backend());
  if (!backend.ok()) {
    exhibit.remarks.emplace_back(
        "The backend could not be asked which opsets and operators it reads, so the model is "
        "standard ONNX at the case's own opset.");
    return {.sessions = kEverySessionAbility};
  }
  auto* external = dynamic_cast<ExternalBackend*>(*backend);
  if (external == nullptr) {
    // A backend in this process is given the case as it is.
    ExportOptions unlowered{.sessions = (*backend)->info().sessions};
    for (const Node* node : WithNestedNodes(oracle.subject().nodes)) {
      unlowered.native[{node->domain, node->op}] = kEveryType;
    }
    return unlowered;
  }
  const ExportOptions& given = external->export_options();
  ExportOptions typed = given;
  typed.typed_outputs = true;
  // One run of each form says nothing of a flaky failure.
  const v1::Explanation& why = exhibit.finding.explanation();
  if (given.typed_outputs || why.failed_runs() < why.runs() ||
      Fails(*external, typed, oracle, exhibit.finding) ||
      !Fails(*external, given, oracle, exhibit.finding)) {
    return typed;
  }
  exhibit.remarks.emplace_back(
      "The model's outputs have no declared type, which onnx.checker asks for, because declaring "
      "their type and rank changes the failure.");
  return given;
}

// What a case without a specification was held to: its recorded outputs, or a passing backend's.
absl::StatusOr<std::vector<Tensor>> OtherOutputs(const Exhibit& exhibit) {
  std::vector<Tensor> outputs;
  for (const Output& output : exhibit.smallest.outputs) {
    if (output.recorded) outputs.push_back(*output.recorded);
  }
  for (const v1::Judgement& opinion : exhibit.finding.explanation().opinions()) {
    if (outputs.size() == exhibit.smallest.outputs.size()) break;
    if (opinion.verdict() != v1::VERDICT_PASS) continue;
    outputs.clear();
    for (const v1::Tensor& output : opinion.outputs()) {
      ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), FromProto(output));
    }
  }
  if (outputs.size() != exhibit.smallest.outputs.size()) outputs.clear();
  return outputs;
}

absl::Status FindExpected(const Oracle& oracle, Exhibit& exhibit) {
  ABSL_ASSIGN_OR_RETURN(const Precision precision,
                        FromProto(exhibit.finding.explanation().precision()));
  exhibit.expected = LegalOutputs(oracle, exhibit.finding);
  if (!exhibit.expected.empty()) {
    exhibit.basis = Exhibit::Basis::kSpecification;
  } else if (absl::IsInvalidArgument(oracle.status())) {
    exhibit.broken_rule = ToUtf8(oracle.status().message());
  } else if (absl::IsUnimplemented(oracle.status())) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, OtherOutputs(exhibit));
    const Tolerance tolerance =
        LooseTolerance(outputs, exhibit.smallest.recorded_tolerance, precision);
    for (const Tensor& output : outputs) {
      Bounded& legal = exhibit.expected.emplace_back(output);
      for (int64_t i = 0; IsFloat(output.dtype()) && i < output.size(); ++i) {
        legal.Set(i, Loosened(legal.StoredReal(i), tolerance));
      }
      exhibit.basis = Exhibit::Basis::kOtherOutputs;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Exhibit> Prepare(BackendPool& pool, const v1::GetFindingResponse& found) {
  if (found.examples().empty()) return Invalid("finding ", found.finding().id(), " has no case");
  if (BreaksTheOracle(found.finding())) {
    return absl::FailedPreconditionError(absl::StrCat(
        "an export runs opdiff's reference, which this case stops; `opdiff findings show ",
        found.finding().id(), " --case` prints the case"));
  }
  Exhibit exhibit{.finding = found.finding()};
  ABSL_ASSIGN_OR_RETURN(exhibit.smallest, FromProto(found.examples(0)));
  const Oracle oracle(exhibit.smallest);
  ABSL_RETURN_IF_ERROR(FindExpected(oracle, exhibit));
  ABSL_ASSIGN_OR_RETURN(
      exhibit.model,
      ExportOnnx(oracle.subject(), OptionsFor(pool, oracle, exhibit), &exhibit.smallest.session));
  const auto same_op = [](const Node& node, const onnx::NodeProto& exported) {
    return node.domain == exported.domain() &&
           (node.op == exported.op_type() || node.domain == kLocalDomain);
  };
  if (!std::ranges::equal(exhibit.smallest.nodes, exhibit.model.graph().node(), same_op)) {
    exhibit.remarks.emplace_back(
        "The model has standard ONNX operators in place of those that the backend lacks; the "
        "listing shows the case before that rewriting.");
  }
  return exhibit;
}

}  // namespace

absl::Status ExportFinding(State& state, BackendPool& pool, const v1::ExportFindingRequest& request,
                           v1::ExportFindingResponse& response) {
  v1::GetFindingResponse found;
  ABSL_RETURN_IF_ERROR(
      state.Read([&](Database& db) { return GetFinding(db, request.id(), found); }));
  ABSL_ASSIGN_OR_RETURN(Exhibit exhibit, Prepare(pool, found));
  exhibit.versions = SummarizeVersions(found);
  exhibit.backend_command = request.backend_command();
  ABSL_ASSIGN_OR_RETURN(const Script script, WriteScript(exhibit));

  const auto add = [&](std::string path, std::string content) {
    v1::ExportFindingResponse::File& file = *response.add_files();
    file.set_path(std::move(path));
    file.set_content(std::move(content));
  };
  add("report.md", WriteReport(exhibit, script));
  add("repro.py", script.text);
  add("case.json", WriteCaseJson(exhibit.smallest));
  std::vector<Tensor> expected;
  for (const Bounded& legal : exhibit.expected) expected.push_back(legal.nominal());
  for (TestFile& file : OnnxTestFiles(exhibit.smallest, exhibit.model, expected)) {
    add(std::move(file.path), std::move(file.content));
  }
  for (const auto& [path, tensor] : script.tensors) {
    add(path, ExportTensor(tensor).SerializeAsString());
  }
  return absl::OkStatus();
}

}  // namespace opdiff
