#include "kernels/matmul.h"

#include "backends/highway/kernel.h"
#include "backends/highway/zero_point.h"
#include "kernels/binary.h"
#include "kernels/convert.h"
#include "kernels/rows.h"

namespace opdiff {
namespace {

// A vector on the left is a row, and one on the right a column.
Tensor AsMatrix(const Tensor& x, bool left) {
  return x.rank() > 1 ? x : x.Reshaped(left ? Dims{1, x.size()} : Dims{x.size(), 1});
}

absl::Status MatMul(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor product = kernels::MatMul(AsMatrix(call.Input(0), /*left=*/true),
                                         AsMatrix(call.Input(1), /*left=*/false));
  outputs[0] = kernels::Narrow(product, outputs[0].dtype()).Reshaped(outputs[0].dims());
  return absl::OkStatus();
}

absl::Status MatMulInteger(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor a = AsMatrix(call.Input(0), /*left=*/true);
  const Tensor b = AsMatrix(call.Input(1), /*left=*/false);
  outputs[0] =
      kernels::MatMulBytes(WithZeroPoint(call, a, 2, 0), WithZeroPoint(call, b, 3, b.rank() - 1))
          .Reshaped(outputs[0].dims());
  return absl::OkStatus();
}

Tensor Oriented(const Tensor& matrix, int64_t transpose) {
  return transpose == 0 ? matrix : kernels::ToRows(matrix, {true, false});
}

Tensor Times(double factor, const Tensor& x) {
  if (factor == 1) return x;
  return kernels::Apply(kernels::Binary::kMul, x, Tensor::FromFloats(x.dtype(), {}, {factor}),
                        x.dims());
}

absl::Status Gemm(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor a = Oriented(call.Input(0), call.Int("transA"));
  Tensor y =
      Times(call.Float("alpha", 1), kernels::MatMul(a, call.Input(1), call.Int("transB") != 0));
  if (call.HasInput(2)) {
    const Tensor c = Times(call.Float("beta", 1), kernels::Widen(call.Input(2)));
    y = kernels::Apply(kernels::Binary::kAdd, y, c, y.dims());
  }
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

const RegisterKernel kMatMul(kOnnxDomain, "MatMul", MatMul);
const RegisterKernel kMatMulInteger(kOnnxDomain, "MatMulInteger", MatMulInteger);
const RegisterKernel kGemm(kOnnxDomain, "Gemm", Gemm);

}  // namespace
}  // namespace opdiff
