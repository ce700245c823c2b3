#include "backends/client/rewritten.h"

#include <algorithm>

#include "backends/messages.h"
#include "backends/outcome.h"
#include "onnx/checker.h"
#include "ops/evaluate.h"
#include "ops/outline.h"
#include "wire/onnx_import.h"

namespace opdiff {
namespace {

absl::Status RunOnnxChecker(const onnx::ModelProto& model) try {
  onnx::checker::check_model(model);
  return absl::OkStatus();
} catch (const onnx::checker::ValidationError& error) {
  const std::string_view text = error.what();
  return Invalid(text.substr(0, text.find("\n\n==> Context")));
}

// The rewritten model with the original's outputs, in their order, and those inputs that it kept.
absl::StatusOr<Case> InPlaceOf(const onnx::ModelProto& original, const onnx::ModelProto& rewritten,
                               Feed inputs) {
  std::erase_if(inputs, [&](const NamedTensor& input) {
    return std::ranges::count(rewritten.graph().input(), input.name, &onnx::ValueInfoProto::name) ==
           0;
  });
  ABSL_ASSIGN_OR_RETURN(const std::vector<DeclaredInput> declared, DeclaredInputs(rewritten));
  for (Feed first; const NamedTensor& input : inputs) {
    first.push_back(input);
    if (CheckInputs(declared, first).ok()) continue;
    return Invalid("input '", input.name,
                   "' takes fewer shapes or types than in the original model");
  }
  ABSL_ASSIGN_OR_RETURN(Case c, ImportOnnx(rewritten, std::move(inputs)));
  const std::vector<Output> outputs = std::exchange(c.outputs, {});
  for (const onnx::ValueInfoProto& wanted : original.graph().output()) {
    const auto kept = std::ranges::find(outputs, wanted.name(), &Output::name);
    if (kept == outputs.end()) return Invalid("it has lost the output '", wanted.name(), "'");
    c.outputs.push_back(*kept);
  }
  return c;
}

// A runtime would refuse the model, or plan its memory for the wrong size.
absl::Status CheckDeclaration(const onnx::ValueInfoProto& declared, const Tensor& computed) {
  const onnx::TypeProto::Tensor& type = declared.type().tensor_type();
  bool fits = type.elem_type() == 0 || DTypeFromOnnx(type.elem_type()) == computed.dtype();
  fits &= !type.has_shape() || type.shape().dim_size() == computed.rank();
  for (int i = 0; fits && i < type.shape().dim_size(); ++i) {
    const auto& dim = type.shape().dim(i);
    fits = !dim.has_dim_value() || dim.dim_value() < 0 || dim.dim_value() == computed.dims()[i];
  }
  if (fits) return absl::OkStatus();
  Dims dims;
  for (const auto& dim : type.shape().dim())
    dims.push_back(dim.has_dim_value() ? dim.dim_value() : -1);
  const TensorType said = {DTypeFromOnnx(type.elem_type()).value_or(computed.dtype()), dims};
  return Invalid("'", declared.name(), "' is ", ToString(computed.type()), ", declared ",
                 ToString(said));
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const onnx::ModelProto& original,
                                             const onnx::ModelProto& rewritten, const Case& c) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Interpret(c, RunReference));
  for (const onnx::ValueInfoProto& declared : rewritten.graph().output()) {
    const auto place = std::ranges::find(c.outputs, declared.name(), &Output::name);
    if (place == c.outputs.end()) continue;
    ABSL_RETURN_IF_ERROR(CheckDeclaration(declared, outputs[place - c.outputs.begin()]));
  }
  // ONNX's checker refuses some models that runtimes take, such as those with untyped outputs.
  if (const absl::Status checked = RunOnnxChecker(rewritten);
      !checked.ok() && RunOnnxChecker(original).ok()) {
    return checked;
  }
  return outputs;
}

bool IsValid(const onnx::ModelProto& model, const Feed& inputs) {
  const absl::StatusOr<Case> c = ImportOnnx(model, inputs);
  return c.ok() && !absl::IsInvalidArgument(OutlineOf(*c).status());
}

Outcome RunFeed(const onnx::ModelProto& original, const onnx::ModelProto& rewritten,
                const Feed& inputs) {
  absl::StatusOr<Case> c = InPlaceOf(original, rewritten, inputs);
  Outcome outcome = ToOutcome(c.ok() ? Evaluate(original, rewritten, *c) : c.status());
  if (outcome.kind == Outcome::Kind::kRejected && !IsValid(original, inputs)) {
    return {.kind = Outcome::Kind::kUnsupported,
            .detail = "the model was invalid before it was rewritten"};
  }
  if (outcome.kind == Outcome::Kind::kRejected) {
    outcome.detail.insert(0, kInvalidRewrite);
  } else if (outcome.kind == Outcome::Kind::kUnsupported) {
    outcome.detail.insert(0, "opdiff cannot run the rewritten model: ");
  }
  outcome.past_limit = false;
  if (c.ok()) outcome.rewritten = std::make_shared<const Case>(*std::move(c));
  return outcome;
}

}  // namespace

Outcome RunRewritten(const v1::ModelCase& sent, const std::string& rewritten) {
  onnx::ModelProto before;
  onnx::ModelProto after;
  const absl::StatusOr<Feed> inputs = InputsOf(sent);
  const absl::StatusOr<Session> session = SessionOf(sent);
  if (!inputs.ok() || !session.ok() || !before.ParseFromString(sent.model())) {
    return {.kind = Outcome::Kind::kUnsupported, .detail = "the case is malformed"};
  }
  if (!after.ParseFromString(rewritten)) {
    return MalformedAnswer("rewritten_model is no onnx.ModelProto");
  }
  Outcome outcome = RunFeed(before, after, *inputs);
  for (const Feed& feed : session->earlier_feeds) {
    outcome.earlier.push_back(RunFeed(before, after, feed));
  }
  return outcome;
}

}  // namespace opdiff
