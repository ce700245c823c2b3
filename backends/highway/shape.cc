// Operators that read, change or fill a shape.
#include <numeric>

#include "backends/highway/kernel.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/strided_copy.h"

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

absl::Status Size(const Call& call, absl::Span<Tensor> outputs) {
  outputs[0].SetInt(0, call.Input(0).size());
  return absl::OkStatus();
}

absl::Status ConstantOfShape(const Call& call, absl::Span<Tensor> outputs) {
  if (const Tensor* value = call.Find("value")) {
    kernels::StridedCopy({outputs[0].size()}, *value, {.strides = {0}}, outputs[0],
                         {.strides = {1}});
  } else {
    outputs[0].SetZeros();
  }
  return absl::OkStatus();
}

absl::Status Range(const Call& call, absl::Span<Tensor> outputs) {
  using kernels::Binary;
  Tensor& y = outputs[0];
  Tensor counts(DType::kInt32, y.dims());
  const absl::Span<int32_t> elements = counts.MutableElements<int32_t>();
  std::iota(elements.begin(), elements.end(), 0);
  const Tensor delta = kernels::Widen(call.Input(2));
  const Tensor offsets =
      kernels::Apply(Binary::kMul, kernels::Cast(counts, delta.dtype()), delta, y.dims());
  y = kernels::Narrow(
      kernels::Apply(Binary::kAdd, offsets, kernels::Widen(call.Input(0)), y.dims()), y.dtype());
  return absl::OkStatus();
}

const RegisterKernel kConstant(kOnnxDomain, "Constant", Constant);
const RegisterKernel kConstantOfShape(kOnnxDomain, "ConstantOfShape", ConstantOfShape);
const RegisterKernel kFlatten(kOnnxDomain, "Flatten", SameElements);
const RegisterKernel kIdentity(kOnnxDomain, "Identity", SameElements);
const RegisterKernel kRange(kOnnxDomain, "Range", Range);
const RegisterKernel kReshape(kOnnxDomain, "Reshape", SameElements);
const RegisterKernel kShape(kOnnxDomain, "Shape", Shape);
const RegisterKernel kSize(kOnnxDomain, "Size", Size);
const RegisterKernel kSqueeze(kOnnxDomain, "Squeeze", SameElements);
const RegisterKernel kUnsqueeze(kOnnxDomain, "Unsqueeze", SameElements);

}  // namespace
}  // namespace opdiff
