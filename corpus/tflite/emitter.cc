#include "corpus/tflite/emitter.h"

#include <algorithm>
#include <utility>

#include "ops/evaluate.h"
#include "ops/validate.h"

namespace opdiff::tflite {
namespace {

// Values up to this size are worked out while reading, since they may be shapes or axes.
constexpr int64_t kMaxFolded = 64;

bool Folds(const Value& x) { return x.name.empty() || (x.known && x.tensor.size() <= kMaxFolded); }

}  // namespace

Value Emitter::Constant(Tensor tensor) {
  Fail(subgraph_.reading().Charge(tensor.size()));
  if (!ok()) return {};
  return {subgraph_.builder().Constant(tensor), std::move(tensor), true};
}

Value Emitter::Ints(const std::vector<int64_t>& values) {
  Fail(CheckDims({std::ssize(values)}));
  return ok() ? Constant(Tensor::FromInts(DType::kInt64, {std::ssize(values)}, values)) : Value{};
}

Value Emitter::Scalar(DType dtype, double value) {
  return Constant(Tensor::FromFloats(dtype, {}, {value}));
}

absl::StatusOr<Values> Emitter::Infer(const Node& node, const Values& inputs) {
  ABSL_ASSIGN_OR_RETURN(const Operator* op, OperatorOf(node));
  const int opset = node.domain.empty() ? kOnnxOpset : 1;
  ABSL_ASSIGN_OR_RETURN(const Schema* schema, op->SchemaAt(opset));
  if (node.domain.empty() && !schema->Input(0)->types.contains(inputs[0].dtype())) {
    return Unsupported("it does not take ", Name(inputs[0].dtype()));
  }
  std::vector<const Tensor*> tensors;
  for (const Value& x : inputs) tensors.push_back(x.name.empty() ? nullptr : &x.tensor);
  ABSL_ASSIGN_OR_RETURN(const Call call, BindCall(*op, node, opset, std::move(tensors)));
  ABSL_ASSIGN_OR_RETURN(const TensorTypes types, InferOutputs(*op, call));
  bool known = node.op == "Shape" || std::ranges::all_of(inputs, Folds);
  std::vector<Tensor> results;
  for (const TensorType& type : types) {
    ABSL_RETURN_IF_ERROR(subgraph_.reading().Charge(ElementCount(type.dims)));
    known &= results.emplace_back(type).size() <= kMaxFolded;
  }
  known = known && RunReference(call, absl::MakeSpan(results)).ok();
  Values values;
  for (size_t i = 0; i < results.size(); ++i) {
    values.push_back({node.outputs[i], std::move(results[i]), known});
  }
  return values;
}

Values Emitter::EmitNode(const Node& prototype, const Values& inputs, int outputs) {
  if (!ok()) return Values(outputs);
  Node node = prototype;
  for (const Value& x : inputs) node.inputs.push_back(x.name);
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  node.outputs =
      subgraph_.builder().EmitNode(node.domain, node.op, node.inputs, node.attributes, outputs);
  const Values given(inputs.begin(), inputs.begin() + std::ssize(node.inputs));
  return Take(At(absl::StrCat("as ", node.op), Infer(node, given)), Values(outputs));
}

Value Emitter::Emit(std::string op, const Values& inputs, Attributes attributes) {
  return EmitNode({.op = std::move(op), .attributes = std::move(attributes)}, inputs, 1)[0];
}

Value Emitter::Cast(const Value& x, DType to) {
  return x.dtype() == to ? x : Emit("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

Value Emitter::Reshape(const Value& x, const Dims& dims) {
  if (x.dims() == dims) return x;
  Attributes attributes;
  if (std::ranges::count(dims, 0) > 0) attributes["allowzero"] = int64_t{1};
  return Emit("Reshape", {x, Ints(dims)}, std::move(attributes));
}

Value Emitter::Transpose(const Value& x, std::vector<int64_t> perm) {
  return Emit("Transpose", {x}, {{"perm", std::move(perm)}});
}

}  // namespace opdiff::tflite
