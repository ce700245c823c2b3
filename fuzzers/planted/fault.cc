#include "fuzzers/planted/fault.h"

#include "backends/highway/kernel.h"
#include "ops/validate.h"

namespace opdiff::planted {
namespace {

std::vector<Fault>& Registered() {
  static auto& faults = *new std::vector<Fault>;
  return faults;
}

}  // namespace

RegisterFaults::RegisterFaults(const std::vector<Fault>& faults) {
  Registered().insert(Registered().end(), faults.begin(), faults.end());
}

const std::vector<Fault>& Faults() { return Registered(); }

absl::Status RunWith(const Call& call, const Attributes& changed, absl::Span<Tensor> outputs) {
  Node node = call.node();
  for (const auto& [name, value] : changed) node.attributes[name] = value;
  std::vector<const Tensor*> inputs;
  for (int i = 0; i < call.input_count(); ++i) {
    inputs.push_back(call.HasInput(i) ? &call.Input(i) : nullptr);
  }
  const Operator& op = **OperatorOf(node);
  ABSL_ASSIGN_OR_RETURN(const Call altered, BindCall(op, node, call.opset(), inputs));
  const absl::StatusOr<TensorTypes> types = InferOutputs(op, altered);
  if (!types.ok() || (*types)[0] != outputs[0].type()) return absl::OkStatus();
  return RunKernel(altered, outputs);
}

}  // namespace opdiff::planted
