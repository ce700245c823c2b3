// Operators that take or give the indices of single elements.
#include <utility>
#include <vector>

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"
#include "kernels/cast.h"
#include "kernels/fill.h"
#include "kernels/gather.h"
#include "kernels/locate.h"
#include "kernels/parallel.h"
#include "kernels/scatter.h"
#include "kernels/strided_copy.h"
#include "kernels/top_k.h"

namespace opdiff {
namespace {

using kernels::DenseLayout;

// What the indices select, with the data as a run of rows of `width` elements.
struct Selection {
  std::vector<int32_t> rows;
  int64_t width = 1;
};

// Steps to the next coordinates in row-major order.
void Advance(const Dims& dims, Dims& at) {
  for (size_t axis = at.size(); axis-- > 0 && ++at[axis] == dims[axis];) at[axis] = 0;
}

Selection SelectElements(const Call& call) {
  const Tensor& data = call.Input(0);
  const Tensor indices = kernels::Cast(call.Input(1), DType::kInt64);
  Selection selection{std::vector<int32_t>(indices.size())};
  if (indices.size() == 0) return selection;
  const int axis = AxisOf(call, data);
  Dims strides = DenseLayout(data.dims()).strides;
  const int64_t stride = std::exchange(strides[axis], 0);
  const int64_t length = indices.dims().back();
  kernels::ParallelFor(
      indices.size() / length, length,
      [&, wrap = data.dim(axis), step = strides.back()](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          int64_t start = 0;
          for (int64_t k = indices.rank() - 2, rest = line; k >= 0; rest /= indices.dim(k--))
            start += rest % indices.dim(k) * strides[k];
          kernels::Locate(indices.Elements<int64_t>().subspan(line * length, length), start, step,
                          wrap, stride, &selection.rows[line * length]);
        }
      });
  return selection;
}

Selection SelectSlices(const Call& call) {
  const absl::Span<const int64_t> data = call.Input(0).dims();
  const absl::Span<const int64_t> dims = call.Input(1).dims();
  const int64_t batch_dims = call.Int("batch_dims");
  const int64_t tuples = ElementCount(dims.first(dims.size() - 1));
  const int64_t batches = ElementCount(dims.first(batch_dims));
  const absl::Span<const int64_t> indices = call.Input(1).Elements<int64_t>();
  Selection selection{.width = ElementCount(data.subspan(batch_dims + dims.back()))};
  for (int64_t tuple = 0, next = 0; tuple < tuples; ++tuple) {
    int64_t row = tuple / (tuples / batches);
    for (const int64_t length : data.subspan(batch_dims, dims.back())) {
      row = row * length + (indices[next++] + length) % length;
    }
    selection.rows.push_back(static_cast<int32_t>(row));
  }
  return selection;
}

Kernel Gather(Selection (*select)(const Call&)) {
  return [select](const Call& call, absl::Span<Tensor> outputs) {
    if (outputs[0].size() == 0) return absl::OkStatus();
    const Tensor& data = call.Input(0);
    const auto [rows, width] = select(call);
    kernels::GatherRows(data.Elements<std::byte>(), data.size() / width,
                        width * SizeOf(data.dtype()), rows,
                        outputs[0].MutableElements<std::byte>());
    return absl::OkStatus();
  };
}

Kernel Scatter(Selection (*select)(const Call&)) {
  return [select](const Call& call, absl::Span<Tensor> outputs) {
    using kernels::Binary;
    const std::string name = call.String("reduction");
    std::optional<Binary> reduction;
    if (name == "add") reduction = Binary::kAdd;
    if (name == "mul") reduction = Binary::kMul;
    if (name == "max") reduction = Binary::kMax;
    if (name == "min") reduction = Binary::kMin;
    const auto [rows, width] = select(call);
    outputs[0] = kernels::ScatterRows(call.Input(0), call.Input(2), rows, width, reduction);
    return absl::OkStatus();
  };
}

absl::Status OneHot(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& values = call.Input(2);
  Tensor& y = outputs[0];
  const int axis = AxisOf(call, y);
  const int64_t depth = y.dim(axis);
  const int64_t inner = DenseLayout(y.dims()).strides[axis];
  kernels::Fill(values.bytes().substr(0, SizeOf(y.dtype())), y.MutableElements<std::byte>());
  const Tensor indices = kernels::Cast(call.Input(0), DType::kInt64);
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t index = indices.Elements<int64_t>()[i];
    if (index < 0 && call.opset() >= 11) index += depth;
    if (index < 0 || index >= depth) continue;
    y.CopyElement((i / inner * depth + index) * inner + i % inner, values, 1);
  }
  return absl::OkStatus();
}

absl::Status NonZero(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor mask = kernels::Cast(call.Input(0), DType::kBool);
  const absl::Span<int64_t> y = outputs[0].MutableElements<int64_t>();
  Dims at(mask.rank());
  int64_t column = 0;
  for (const uint8_t set : mask.Elements<uint8_t>()) {
    for (int axis = 0; set != 0 && axis < mask.rank(); ++axis) {
      y[axis * outputs[0].dim(1) + column] = at[axis];
    }
    column += set;
    Advance(mask.dims(), at);
  }
  return absl::OkStatus();
}

absl::Status TopK(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  kernels::TopK(x, AxisOf(call, x), call.Int("largest", 1) != 0, outputs[0], outputs[1]);
  return absl::OkStatus();
}

const RegisterKernel kGatherElements(kOnnxDomain, "GatherElements", Gather(SelectElements));
const RegisterKernel kGatherNd(kOnnxDomain, "GatherND", Gather(SelectSlices));
const RegisterKernel kNonZero(kOnnxDomain, "NonZero", NonZero);
const RegisterKernel kOneHot(kOnnxDomain, "OneHot", OneHot);
const RegisterKernel kScatterElements(kOnnxDomain, "ScatterElements", Scatter(SelectElements));
const RegisterKernel kScatterNd(kOnnxDomain, "ScatterND", Scatter(SelectSlices));
const RegisterKernel kTopK(kOnnxDomain, "TopK", TopK);

}  // namespace
}  // namespace opdiff
