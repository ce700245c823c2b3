// Products of quantised operands, with a quantised or a float result.
#include <algorithm>

#include "backends/highway/dynamic_quantize.h"
#include "backends/highway/kernel.h"
#include "backends/highway/narrow.h"
#include "backends/highway/sweep.h"
#include "backends/highway/zero_point.h"
#include "kernels/binary.h"
#include "kernels/byte_products.h"
#include "kernels/cast.h"
#include "kernels/matmul.h"
#include "kernels/quantize.h"
#include "kernels/requantize.h"

namespace opdiff {
namespace {

using enum DType;
using kernels::Apply;
using kernels::Binary;

Tensor As(DType dtype, const Tensor& x) { return kernels::Cast(kernels::Expanded(x), dtype); }

// `x` in float32, less a zero point that broadcasts to it.
Tensor Shifted(const Tensor& x, const Tensor& zero_point) {
  const Tensor wide = As(kFloat32, x);
  if (zero_point.size() == 0 || (zero_point.size() == 1 && zero_point.Float(0) == 0)) return wide;
  return Apply(Binary::kSub, wide, As(kFloat32, zero_point), x.dims());
}

// 8-bit floats are multiplied as float32. The result keeps the axis that a vector operand lacks. A
// zero point may be empty.
Tensor Product(Tensor a, const Tensor& a_zero, Tensor b, const Tensor& b_zero) {
  if (a.rank() == 1) a = a.Reshaped({1, a.size()});
  if (b.rank() == 1) b = b.Reshaped({b.size(), 1});
  if (IsByteInteger(a.dtype()) && IsByteInteger(b.dtype())) {
    return kernels::MatMulBytes({a, Along(a_zero, 1)}, {b, Along(b_zero, 0)});
  }
  return kernels::MatMul(Shifted(a, Along(a_zero, 1)), Shifted(b, Along(b_zero, 0)));
}

// The product of two scales in float32, in the least dims that both broadcast to.
Tensor Times(const Tensor& a, const Tensor& b) {
  const bool first = a.rank() > b.rank();
  Dims dims = (first ? a : b).dims();
  const Dims& other = (first ? b : a).dims();
  std::transform(other.rbegin(), other.rend(), dims.rbegin(), dims.rbegin(),
                 [](int64_t x, int64_t y) { return y == 1 ? x : y; });
  return Apply(Binary::kMul, As(kFloat32, a), As(kFloat32, b), dims);
}

// For QLinearMatMul and QLinearConv, whose inputs 6 and 7 are the result's scale and zero point.
Tensor Requantized(const Call& call, const Tensor& sums, const Tensor& scales) {
  const Tensor factor =
      Apply(Binary::kDiv, scales, As(kFloat32, Along(call.Input(6), 0)), scales.dims());
  const Tensor zero_point = Along(call.Input(7), 0);
  if (sums.dtype() == kInt32 && IsByteInteger(zero_point.dtype())) {
    return kernels::Requantize(sums, factor, zero_point);
  }
  const Tensor steps = Apply(Binary::kMul, As(kFloat32, sums), factor, sums.dims());
  const Tensor one = Tensor::FromFloats(kFloat32, {}, {1});
  return IsByteInteger(zero_point.dtype())
             ? kernels::Quantize(steps, one, zero_point, kFloat32)
             : kernels::QuantizeToNarrow(steps, one, zero_point, kFloat32, NarrowCastOf(call));
}

absl::Status QLinearMatMul(const Call& call, absl::Span<Tensor> outputs) {
  if (outputs[0].size() == 0) return absl::OkStatus();
  const Tensor sums = Product(call.Input(0), call.Input(2), call.Input(3), call.Input(5));
  const Tensor scales = Times(Along(call.Input(1), 1), Along(call.Input(4), 0));
  outputs[0] = Requantized(call, sums, scales).Reshaped(outputs[0].dims());
  return absl::OkStatus();
}

absl::Status QLinearConv(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  if (y.size() == 0) return absl::OkStatus();
  const Tensor& x = call.Input(0);
  const Tensor& w = call.Input(3);
  const Tensor sums = kernels::ConvolveBytes(
      {x, Along(call.Input(2), 0)}, {w, Along(call.Input(5), y.rank() - 1)},
      call.HasInput(8) ? call.Input(8) : Tensor(kInt32, {y.dim(1)}), call.Int("group", 1),
      SweepAxes(call, x.dims(), y.dims(), absl::MakeSpan(w.dims()).subspan(2)));
  y = Requantized(call, sums, Times(Along(call.Input(1), 0), Along(call.Input(4), y.rank() - 2)));
  return absl::OkStatus();
}

// `b_scale` and `b_zero` are the positions of those inputs, and the bias follows the zero point.
void ToFloats(const Call& call, const Tensor& a, const Tensor& a_scale, const Tensor& a_zero,
              size_t b_scale, size_t b_zero, Tensor& y) {
  if (y.size() == 0) return;
  const Tensor& b = call.Input(1);
  const Tensor sums = Product(a, a_zero, b, call.HasInput(b_zero) ? call.Input(b_zero) : Tensor());
  Tensor scaled = Apply(Binary::kMul, As(kFloat32, sums),
                        Times(Along(a_scale, 0), Along(call.Input(b_scale), 0)), sums.dims());
  if (call.HasInput(b_zero + 1)) {
    scaled = Apply(Binary::kAdd, scaled, As(kFloat32, call.Input(b_zero + 1)), sums.dims());
  }
  y = As(y.dtype(), scaled).Reshaped(y.dims());
}

absl::Status MatMulIntegerToFloat(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& a = call.Input(0);
  ToFloats(call, a, call.Input(2), call.HasInput(4) ? call.Input(4) : Tensor(a.dtype(), {}),
           /*b_scale=*/3, /*b_zero=*/5, outputs[0]);
  return absl::OkStatus();
}

absl::Status DynamicQuantizeMatMul(const Call& call, absl::Span<Tensor> outputs) {
  const auto [levels, scale, zero_point] = QuantizeDynamically(call.Input(0));
  ToFloats(call, levels, scale, zero_point,
           /*b_scale=*/2, /*b_zero=*/3, outputs[0]);
  return absl::OkStatus();
}

const RegisterKernel kQLinearConv(kOnnxDomain, "QLinearConv", QLinearConv);
const RegisterKernel kQLinearMatMul(kOnnxDomain, "QLinearMatMul", QLinearMatMul);
const RegisterKernel kDynamicQuantizeMatMul(kMicrosoftDomain, "DynamicQuantizeMatMul",
                                            DynamicQuantizeMatMul);
const RegisterKernel kMatMulIntegerToFloat(kMicrosoftDomain, "MatMulIntegerToFloat",
                                           MatMulIntegerToFloat);

}  // namespace
}  // namespace opdiff
