#include "ops/evaluate.h"

#include "ops/control/operators.h"
#include "ops/control/unroll.h"
#include "ops/evaluation_quota.h"
#include "ops/profile.h"
#include "ops/simulate/node.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

absl::Status CheckInterrupted() {
  return EvaluationQuota::Interrupted() ? absl::CancelledError("the call was cancelled")
                                        : absl::OkStatus();
}

absl::Status CheckControls(const Call& call, absl::Span<const Bounded* const> inputs) {
  for (const size_t index : call.controls()) {
    if (!inputs[index]->Determined()) {
      return Undefined("correct backends may disagree on input ", index, " (",
                       call.schema().Input(index)->name, "), which decides shapes or positions");
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Evaluator::Define(const std::string& name, Tensor tensor) {
  values_.insert_or_assign(name, Bounded(std::move(tensor)));
}

const Bounded* Evaluator::Find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

absl::Status Evaluator::Run(const Node& node, int opset) {
  ABSL_ASSIGN_OR_RETURN(const Operator* op, OperatorOf(node));
  std::vector<const Bounded*> inputs;
  std::vector<const Tensor*> nominals;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : Find(name));
    nominals.push_back(name.empty() ? nullptr : &inputs.back()->nominal());
  }
  Readings own{.raised = questions_};
  ABSL_ASSIGN_OR_RETURN(const Call call, BindCall(*op, node, opset, std::move(nominals), budget_,
                                                  readings_ != nullptr ? readings_ : &own));
  EvaluationQuota::NoteWork(0);
  const absl::StatusOr<TensorTypes> types = InferOutputs(*op, call, budget_);
  ABSL_RETURN_IF_ERROR(CheckControls(call, inputs));
  ABSL_RETURN_IF_ERROR(types.status());
  ABSL_RETURN_IF_ERROR(EvaluationQuota::Charge(*types, elements_));
  for (const TensorType& type : *types) intervals_ += ElementCount(type.dims);
  work_ += EvaluationQuota::NodeWork();
  // A node that sums reads each operand as intervals.
  int64_t read = 0;
  for (const Bounded* x : inputs)
    read += x != nullptr && EvaluationQuota::NodeWork() > 0 ? x->size() : 0;
  if (intervals_ + read > kMaxBoundedElements || work_ > kMaxBoundedWork) {
    return TooLarge("the graph is too large for worst-case bounds");
  }

  std::vector<Bounded> outputs;
  for (const TensorType& type : *types) outputs.emplace_back(Tensor(type));
  ABSL_RETURN_IF_ERROR(BoundOutputs(*op, call, {inputs, absl::MakeSpan(outputs)}));
  ABSL_RETURN_IF_ERROR(CheckInterrupted());
  ABSL_RETURN_IF_ERROR(CheckControls(call, inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.outputs[i].empty()) values_.insert_or_assign(node.outputs[i], std::move(outputs[i]));
  }
  questions_ = std::move(own.raised);
  return absl::OkStatus();
}

absl::StatusOr<Evaluator> Evaluate(const Case& c, Readings* readings, Budget budget) {
  if (HasControlFlow(c)) {
    ABSL_ASSIGN_OR_RETURN(const Unrolled unrolled, Unroll(c));
    return Evaluate(unrolled.plain, readings, budget);
  }
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  Evaluator evaluator(budget, readings);
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) evaluator.Define(leaf.name, leaf.tensor);
  }
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    const absl::Status status = evaluator.Run(c.nodes[i], c.opsets.at(c.nodes[i].domain));
    if (!status.ok()) return At(NodePlace(c, i), status);
  }
  return evaluator;
}

absl::Status RunReference(const Call& call, absl::Span<Tensor> outputs) {
  TensorTypes types;
  for (const Tensor& output : outputs) types.push_back(output.type());
  ABSL_ASSIGN_OR_RETURN(
      Simulated result,
      Simulate(*FindOperator(call.node().domain, call.node().op), call, types, {.exact = true}));
  std::ranges::move(result.outputs, outputs.begin());
  return absl::OkStatus();
}

}  // namespace opdiff
