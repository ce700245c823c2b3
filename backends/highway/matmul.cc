#include "kernels/matmul.h"

#include "backends/highway/kernel.h"
#include "backends/highway/zero_point.h"
#include "kernels/binary.h"
#include "kernels/convert.h"
#include "kernels/strided_copy.h"

namespace opdiff {
namespace {

// A vector on the left is a row, and one on the right a column.
void Multiply(const Tensor& a, const Tensor& b, Tensor& y) {
  const Tensor product = kernels::MatMul(a.rank() == 1 ? a.Reshaped({1, a.size()}) : a,
                                         b.rank() == 1 ? b.Reshaped({b.size(), 1}) : b);
  y = kernels::Narrow(product, y.dtype()).Reshaped(y.dims());
}

absl::Status MatMul(const Call& call, absl::Span<Tensor> outputs) {
  Multiply(kernels::Widen(call.Input(0)), kernels::Widen(call.Input(1)), outputs[0]);
  return absl::OkStatus();
}

absl::Status MatMulInteger(const Call& call, absl::Span<Tensor> outputs) {
  Multiply(Centred(call, 0, 0), Centred(call, 1, call.Input(1).rank() - 1), outputs[0]);
  return absl::OkStatus();
}

Tensor Oriented(const Tensor& matrix, int64_t transpose) {
  if (transpose == 0) return kernels::Widen(matrix);
  Tensor flipped(matrix.dtype(), {matrix.dim(1), matrix.dim(0)});
  kernels::StridedCopy(flipped.dims(), matrix, {0, {1, matrix.dim(1)}}, flipped,
                       kernels::DenseLayout(flipped.dims()));
  return kernels::Widen(flipped);
}

Tensor Times(double factor, const Tensor& x) {
  if (factor == 1) return x;
  return kernels::Apply(kernels::Binary::kMul, x, Tensor::FromFloats(x.dtype(), {}, {factor}),
                        x.dims());
}

absl::Status Gemm(const Call& call, absl::Span<Tensor> outputs) {
  Tensor y =
      Times(call.Float("alpha", 1), kernels::MatMul(Oriented(call.Input(0), call.Int("transA")),
                                                    Oriented(call.Input(1), call.Int("transB"))));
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
