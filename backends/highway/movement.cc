// Operators that are strided copies.
#include <algorithm>

#include "backends/highway/kernel.h"
#include "kernels/strided_copy.h"

namespace opdiff {
namespace {

using kernels::DenseLayout;
using kernels::Layout;
using kernels::StridedCopy;

absl::Status Concat(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  const int64_t axis = (call.Int("axis") + y.rank()) % y.rank();
  Layout target = DenseLayout(y.dims());
  for (int i = 0; i < call.input_count(); ++i) {
    const Tensor& part = call.Input(i);
    StridedCopy(part.dims(), part, DenseLayout(part.dims()), y, target);
    target.offset += part.dim(axis) * target.strides[axis];
  }
  return absl::OkStatus();
}

absl::Status Slice(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  const std::vector<int64_t> starts = call.Ints("starts");
  const std::vector<int64_t> axes = call.Ints("axes");
  const std::vector<int64_t> steps = call.Ints("steps");
  Layout source = DenseLayout(x.dims());
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = axes.empty() ? i : (axes[i] + x.rank()) % x.rank();
    const int64_t first = starts[i] >= 0 ? std::min(starts[i], x.dim(axis) - 1)
                                         : std::max<int64_t>(x.dim(axis) + starts[i], 0);
    source.offset += first * source.strides[axis];
    // A step that is never taken may be large enough to overflow.
    if (!steps.empty() && y.dim(axis) > 1) source.strides[axis] *= steps[i];
  }
  StridedCopy(y.dims(), x, source, y, DenseLayout(y.dims()));
  return absl::OkStatus();
}

const RegisterKernel kConcat(kOnnxDomain, "Concat", Concat);
const RegisterKernel kSlice(kOnnxDomain, "Slice", Slice);

}  // namespace
}  // namespace opdiff
