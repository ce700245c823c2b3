// Operators that are strided copies.
#include <algorithm>

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"
#include "kernels/pad.h"
#include "kernels/strided_copy.h"

namespace opdiff {
namespace {

using kernels::DenseLayout;
using kernels::Layout;
using kernels::StridedCopy;

absl::Status Concat(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  const int axis = AxisOf(call, y);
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
    const int64_t axis = axes.empty() ? i : FromFront(axes[i], x);
    const int64_t first = starts[i] >= 0 ? std::min(starts[i], x.dim(axis) - 1)
                                         : std::max<int64_t>(x.dim(axis) + starts[i], 0);
    source.offset += first * source.strides[axis];
    // A step that is never taken may be large enough to overflow.
    if (!steps.empty() && y.dim(axis) > 1) source.strides[axis] *= steps[i];
  }
  StridedCopy(y.dims(), x, source, y, DenseLayout(y.dims()));
  return absl::OkStatus();
}

absl::Status Split(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  const int axis = AxisOf(call, x);
  Layout source = DenseLayout(x.dims());
  for (Tensor& part : outputs) {
    StridedCopy(part.dims(), x, source, part, DenseLayout(part.dims()));
    source.offset += part.dim(axis) * source.strides[axis];
  }
  return absl::OkStatus();
}

// Sees `x` as having the dims `view`, and writes it to `y` with those axes in the given order.
absl::Status Permute(const Tensor& x, const Dims& view, const Dims& order, Tensor& y) {
  if (y.size() == 0) return absl::OkStatus();
  const Dims strides = DenseLayout(view).strides;
  Dims extents;
  Layout source;
  for (const int64_t axis : order) {
    extents.push_back(view[axis]);
    source.strides.push_back(strides[axis]);
  }
  StridedCopy(extents, x, source, y, DenseLayout(extents));
  return absl::OkStatus();
}

absl::Status Transpose(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Dims order = call.Ints("perm");
  while (std::ssize(order) < x.rank()) order.push_back(x.rank() - 1 - std::ssize(order));
  return Permute(x, x.dims(), order, outputs[0]);
}

absl::Status DepthToSpace(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  const int64_t b = call.Int("blocksize");
  return call.String("mode") == "CRD"
             ? Permute(x, {x.dim(0), y.dim(1), b, b, x.dim(2), x.dim(3)}, {0, 1, 4, 2, 5, 3}, y)
             : Permute(x, {x.dim(0), b, b, y.dim(1), x.dim(2), x.dim(3)}, {0, 3, 4, 1, 5, 2}, y);
}

absl::Status SpaceToDepth(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  const int64_t b = call.Int("blocksize");
  return Permute(x, {x.dim(0), x.dim(1), y.dim(2), b, y.dim(3), b}, {0, 3, 5, 1, 2, 4}, y);
}

// Tile, and Expand, which tiles the axes that have length 1 or are missing.
absl::Status Repeat(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  if (y.size() == 0) return absl::OkStatus();
  Dims dims = call.Input(0).dims();
  dims.insert(dims.begin(), y.rank() - dims.size(), 1);
  const Dims strides = DenseLayout(dims).strides;
  Dims extents;
  Layout source;
  for (int axis = 0; axis < y.rank(); ++axis) {
    extents.insert(extents.end(), {y.dim(axis) / dims[axis], dims[axis]});
    source.strides.insert(source.strides.end(), {0, strides[axis]});
  }
  StridedCopy(extents, call.Input(0), source, y, DenseLayout(extents));
  return absl::OkStatus();
}

absl::Status Trilu(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  if (x.size() == 0) return absl::OkStatus();
  outputs[0].SetZeros();
  const int64_t rows = x.dim(x.rank() - 2);
  const int64_t columns = x.dims().back();
  const int64_t k = std::clamp(call.Int("k"), -rows, columns);
  const bool upper = call.Int("upper", 1) != 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t cut = std::clamp<int64_t>(row + k + (upper ? 0 : 1), 0, columns);
    const Layout layout{row * columns + (upper ? cut : 0), {rows * columns, 1}};
    StridedCopy({x.size() / (rows * columns), upper ? columns - cut : cut}, x, layout, outputs[0],
                layout);
  }
  return absl::OkStatus();
}

absl::Status Pad(const Call& call, absl::Span<Tensor> outputs) {
  using kernels::Border;
  const Tensor& x = call.Input(0);
  const std::vector<int64_t> pads = call.Ints("pads");
  const std::vector<int64_t> axes = call.Ints("axes");
  Dims leading(x.rank());
  for (size_t i = 0; i < pads.size() / 2; ++i) {
    leading[axes.empty() ? i : FromFront(axes[i], x)] = pads[i];
  }
  const std::string mode = call.String("mode");
  const Border border = mode == "edge"      ? Border::kEdge
                        : mode == "reflect" ? Border::kReflect
                        : mode == "wrap"    ? Border::kWrap
                                            : Border::kConstant;
  outputs[0] = kernels::Pad(
      x, leading, outputs[0].dims(), border,
      call.HasInput(2) ? call.Input(2) : Tensor::FromFloats(x.dtype(), {}, {call.Float("value")}));
  return absl::OkStatus();
}

const RegisterKernel kConcat(kOnnxDomain, "Concat", Concat);
const RegisterKernel kDepthToSpace(kOnnxDomain, "DepthToSpace", DepthToSpace);
const RegisterKernel kExpand(kOnnxDomain, "Expand", Repeat);
const RegisterKernel kPad(kOnnxDomain, "Pad", Pad);
const RegisterKernel kSlice(kOnnxDomain, "Slice", Slice);
const RegisterKernel kSpaceToDepth(kOnnxDomain, "SpaceToDepth", SpaceToDepth);
const RegisterKernel kSplit(kOnnxDomain, "Split", Split);
const RegisterKernel kTile(kOnnxDomain, "Tile", Repeat);
const RegisterKernel kTranspose(kOnnxDomain, "Transpose", Transpose);
const RegisterKernel kTrilu(kOnnxDomain, "Trilu", Trilu);

}  // namespace
}  // namespace opdiff
