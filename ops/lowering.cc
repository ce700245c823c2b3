#include "ops/lowering.h"

#include <algorithm>

#include "ops/control/operators.h"
#include "ops/control/unroll.h"
#include "ops/outline.h"
#include "ops/standard.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

constexpr int kFirstBfloat16Opset = 13;

// For a case without standard nodes. Runtimes of the last few years all read it.
constexpr int kLoweringOpset = 19;
// The first with 4-bit integers.
constexpr int kFourBitOpset = 21;

bool HasLowering(const Case& c, const Node& node) {
  const Operator* op = FindOperator(node.domain, node.op);
  if (op == nullptr || op->lower == nullptr) return false;
  const auto opset = c.opsets.find(kOnnxDomain);
  return !IsStandard(*op, opset != c.opsets.end() ? opset->second : kLoweringOpset);
}

absl::Status LowerNode(const Node& node, int opset, const Outliner& values, Case& target) {
  const Operator& op = *FindOperator(node.domain, node.op);
  std::vector<const Tensor*> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : &values.Find(name)->nominal());
  }
  ABSL_ASSIGN_OR_RETURN(const Call call, BindCall(op, node, opset, std::move(inputs)));
  ABSL_ASSIGN_OR_RETURN(TensorTypes outputs, InferOutputs(op, call));
  const bool narrow = call.HasInput(0) && kNarrowTypes.contains(call.Input(0).dtype());
  target.opsets.try_emplace(kOnnxDomain, narrow ? kFourBitOpset : kLoweringOpset);
  Lowering lowering(target, node, std::move(outputs));
  const size_t first = target.nodes.size();
  ABSL_RETURN_IF_ERROR(op.lower(call, lowering));
  // The last node takes the name. ONNX Runtime refuses a name that two nodes have.
  if (target.nodes.size() > first) target.nodes.back().name = node.name;
  return values.CheckControls(call);
}

absl::StatusOr<Case> LowerWith(Outliner values, const Case& c, RunsNatively native) {
  values.DefineLeaves(c);
  Case lowered = c;
  lowered.nodes.clear();
  // Why the first node was passed over, and so why later ones may lack their types.
  absl::Status passed_over;
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    const Node& node = c.nodes[i];
    const int opset = c.opsets.at(node.domain);
    const absl::Status status = values.Run(node, opset);
    if (!status.ok()) {
      if (!absl::IsUnimplemented(status)) return At(NodePlace(c, i), status);
      passed_over.Update(At(NodePlace(c, i), status));
    }
    const Bounded* first = node.inputs.empty() ? nullptr : values.Find(node.inputs[0]);
    if (!HasLowering(c, node) || (first != nullptr && native(node, first->dtype()))) {
      lowered.nodes.push_back(node);
      continue;
    }
    if (!status.ok()) return passed_over;
    ABSL_RETURN_IF_ERROR(At(NodePlace(c, i), LowerNode(node, opset, values, lowered)));
  }
  std::erase_if(lowered.opsets, [&](const auto& entry) {
    return std::ranges::find(lowered.nodes, entry.first, &Node::domain) == lowered.nodes.end();
  });
  return lowered;
}

}  // namespace

std::string Lowering::FreshName() { return absl::StrCat(node_.outputs[0], "/lowered", names_++); }

std::string Lowering::Constant(Tensor tensor) {
  return target_.constants.emplace_back(FreshName(), std::move(tensor)).name;
}

std::string Lowering::Ints(const std::vector<int64_t>& values) {
  return Constant(Tensor::FromInts(DType::kInt64, {std::ssize(values)}, values));
}

std::string Lowering::Emit(std::string op, std::vector<std::string> inputs, Attributes attributes) {
  target_.nodes.push_back(
      {kOnnxDomain, std::move(op), std::move(inputs), {FreshName()}, std::move(attributes)});
  return target_.nodes.back().outputs[0];
}

void Lowering::Return(const std::string& value, size_t index) {
  const bool just_emitted = !target_.nodes.empty() && target_.nodes.back().outputs[0] == value &&
                            value.starts_with(node_.outputs[0] + "/lowered");
  if (!just_emitted) Emit("Identity", {value});
  target_.nodes.back().outputs[0] = node_.outputs[index];
}

absl::StatusOr<Case> Lower(const Case& c, RunsNatively native) {
  const auto stays = [&](const Node& node) {
    return !HasLowering(c, node) || std::ranges::all_of(kOrdinaryTypes.List(), [&](DType dtype) {
      return native(node, dtype);
    });
  };
  if (std::ranges::all_of(WithNestedNodes(c.nodes), [&](const Node* node) { return stays(*node); }))
    return c;
  // A lowering relies on the shapes of one run of its node.
  if (HasControlFlow(c)) {
    ABSL_ASSIGN_OR_RETURN(const Unrolled unrolled, Unroll(c));
    return Lower(unrolled.plain, native);
  }
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  absl::StatusOr<Case> lowered = LowerWith(Outliner(), c, native);
  if (absl::IsUnimplemented(lowered.status())) {
    lowered = LowerWith(Outliner(Outliner::kThorough), c, native);
  }
  // The standard operators of an old opset lack types that others have at any, such as bfloat16.
  const auto opset = c.opsets.find(kOnnxDomain);
  if (lowered.ok() && opset != c.opsets.end() && opset->second < kFirstBfloat16Opset) {
    if (const absl::Status valid = OutlineOf(*lowered).status(); absl::IsInvalidArgument(valid)) {
      return Unsupported("it cannot be written as standard ONNX at opset ", opset->second, ": ",
                         valid.message());
    }
  }
  return lowered;
}

}  // namespace opdiff
