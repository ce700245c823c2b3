#include "triage/explain/origin.h"

#include <algorithm>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/client/rewritten.h"
#include "checker/compare.h"
#include "onnx/shape_inference/implementation.h"
#include "wire/messages.h"
#include "wire/onnx_export.h"

namespace opdiff {
namespace {

// libonnx puts this before the text of each error of its shape inference.
constexpr std::string_view kErrorTag = "[ShapeInferenceError] ";

struct Inference {
  // Of the values whose every length was inferred.
  std::map<std::string, Dims> dims;
  std::string first_error;
};

// The text after the last tag of the first line.
std::string FirstError(std::string_view message) {
  message = message.substr(0, message.find('\n'));
  const size_t tag = message.rfind(kErrorTag);
  if (tag == std::string_view::npos) return "";
  return std::string(absl::StripAsciiWhitespace(message.substr(tag + kErrorTag.size())));
}

Inference Infer(const Case& c) {
  Inference inference;
  absl::StatusOr<onnx::ModelProto> model = ExportOnnx(c, {.typed_outputs = false});
  if (!model.ok()) return inference;
  // Every result is then an inner value, whose type the inference records.
  model->mutable_graph()->clear_output();
  try {
    onnx::shape_inference::InferShapes(
        *model, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/false, /*strict_mode_val=*/1,
                                    /*data_prop_val=*/true));
  } catch (const std::exception& error) {
    inference.first_error = FirstError(error.what());
  }
  for (const onnx::ValueInfoProto& value : model->graph().value_info()) {
    if (!value.type().tensor_type().has_shape()) continue;
    Dims dims;
    for (const auto& dim : value.type().tensor_type().shape().dim()) {
      dims.push_back(dim.has_dim_value() ? dim.dim_value() : -1);
    }
    if (CheckDims(dims).ok()) inference.dims[value.name()] = std::move(dims);
  }
  return inference;
}

bool ReadsOnlyDims(const Node& node) {
  const Operator* op = FindOperator(node.domain, node.op);
  return op != nullptr && op->ignores_values && node.inputs.size() == 1;
}

// What a runtime that believes the inference returns for an output. Zeros stand for values that do
// not follow from dims.
std::optional<Tensor> Believed(const Oracle& oracle, const Inference& inference, size_t output) {
  const Case& c = oracle.subject();
  const std::string& name = c.outputs[output].name;
  for (const Node& node : c.nodes) {
    if (!ReadsOnlyDims(node) || node.outputs[0] != name) continue;
    const Bounded* operand = oracle.values().Find(node.inputs[0]);
    const auto dims = inference.dims.find(node.inputs[0]);
    if (operand == nullptr || dims == inference.dims.end()) break;
    Evaluator values;
    values.Define(node.inputs[0], Tensor(operand->dtype(), dims->second));
    if (values.Run(node, c.opsets.at(node.domain)).ok()) return values.Find(name)->nominal();
  }
  const Bounded& expected = oracle.expected()[output];
  const auto dims = inference.dims.find(name);
  if (dims == inference.dims.end() || dims->second == expected.dims()) return std::nullopt;
  return Tensor(expected.dtype(), dims->second);
}

bool BackendAgrees(const Oracle& oracle, const Inference& inference, const Judgement& judgement) {
  if (judgement.detail.starts_with(kInvalidRewrite)) {
    return std::ranges::any_of(inference.dims, [&](const auto& value) {
      return absl::StrContains(judgement.detail, absl::StrCat("'", value.first, "' is ")) &&
             judgement.detail.ends_with(ToString(value.second));
    });
  }
  if (judgement.verdict == Verdict::kRejected) {
    return !inference.first_error.empty() &&
           absl::StrContains(judgement.detail, inference.first_error);
  }
  for (size_t k = 0; k < oracle.expected().size(); ++k) {
    const std::optional<Tensor> believed = Believed(oracle, inference, k);
    if (!believed) continue;
    const Judgement predicted = Compare({.outputs = {oracle.subject().outputs[k]}},
                                        {&oracle.expected()[k], 1}, {&*believed, 1});
    if (predicted.verdict == Verdict::kMismatch &&
        absl::StrContains(judgement.detail, predicted.detail)) {
      return true;
    }
  }
  return false;
}

// What the inference gets wrong first. Empty for nothing.
std::string FirstMistake(const Oracle& oracle, const Inference& inference) {
  for (const Node& node : oracle.subject().nodes) {
    for (const std::string& name : node.outputs) {
      const Bounded* value = oracle.values().Find(name);
      const auto dims = inference.dims.find(name);
      if (value == nullptr || dims == inference.dims.end() || dims->second == value->dims())
        continue;
      return absl::StrCat("gives ", node.op, " the shape ", ToString(dims->second),
                          ", where the specification gives ", ToString(value->dims()));
    }
  }
  return inference.first_error.empty() ? "" : "refuses this valid case: " + inference.first_error;
}

bool MayComeFromInference(const Case& c, const Judgement& judgement) {
  if (judgement.verdict == Verdict::kRejected) {
    return absl::StrContains(judgement.detail, kErrorTag) ||
           judgement.detail.starts_with(kInvalidRewrite);
  }
  return judgement.verdict == Verdict::kMismatch &&
         (judgement.symptom == Symptom::kShape || std::ranges::any_of(c.nodes, ReadsOnlyDims));
}

}  // namespace

void ExplainOrigin(const Oracle& oracle, const Judgement& judgement, v1::Explanation& explanation) {
  if (!oracle.status().ok() || !MayComeFromInference(oracle.subject(), judgement)) return;
  const Inference inference = Infer(oracle.subject());
  const std::string mistake = FirstMistake(oracle, inference);
  if (mistake.empty() || !BackendAgrees(oracle, inference, judgement)) return;
  explanation.set_origin(
      ToUtf8(absl::StrCat("The fault starts in ONNX's own shape inference, which ", mistake,
                          mistake.ends_with('.') ? "" : ".")));
}

}  // namespace opdiff
