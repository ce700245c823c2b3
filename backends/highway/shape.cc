// Operators that compute no elements.
#include "backends/highway/kernel.h"

namespace opdiff {
namespace {

absl::Status SameElements(const Call& call, absl::Span<Tensor> outputs) {
  outputs[0] = call.Input(0).Reshaped(outputs[0].dims());
  return absl::OkStatus();
}

absl::Status Constant(const Call& call, absl::Span<Tensor> outputs) {
  const auto& [name, value] = *call.node().attributes.begin();
  Tensor& y = outputs[0];
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    y = *tensor;
  } else if (y.dtype() == DType::kInt64) {
    y = Tensor::FromInts(y.dtype(), y.dims(), call.Ints(name, {call.Int(name)}));
  } else {
    y = Tensor::FromFloats(y.dtype(), y.dims(), call.Floats(name, {call.Float(name)}));
  }
  return absl::OkStatus();
}

absl::Status Shape(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  const int64_t start = call.Int("start");
  int64_t axis = start >= 0 ? start : start > -x.rank() ? x.rank() + start : 0;
  for (int64_t& length : outputs[0].MutableElements<int64_t>()) length = x.dim(axis++);
  return absl::OkStatus();
}

const RegisterKernel kConstant(kOnnxDomain, "Constant", Constant);
const RegisterKernel kIdentity(kOnnxDomain, "Identity", SameElements);
const RegisterKernel kReshape(kOnnxDomain, "Reshape", SameElements);
const RegisterKernel kShape(kOnnxDomain, "Shape", Shape);
const RegisterKernel kUnsqueeze(kOnnxDomain, "Unsqueeze", SameElements);

}  // namespace
}  // namespace opdiff
