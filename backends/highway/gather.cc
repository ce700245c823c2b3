#include "kernels/gather.h"

#include <vector>

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"

namespace opdiff {
namespace {

absl::Status Gather(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& data = call.Input(0);
  const int axis = AxisOf(call, data);
  const int64_t length = data.dim(axis);
  std::vector<int32_t> indices;
  for (const int64_t index : call.Input(1).Ints()) {
    indices.push_back(static_cast<int32_t>(index < 0 ? index + length : index));
  }
  size_t row_bytes = SizeOf(data.dtype());
  for (int later = axis + 1; later < data.rank(); ++later) row_bytes *= data.dim(later);
  kernels::GatherRows(data.Elements<std::byte>(), length, row_bytes, indices,
                      outputs[0].MutableElements<std::byte>());
  return absl::OkStatus();
}

absl::Status TosaGather(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& values = call.Input(0);
  kernels::GatherRows(values.Elements<std::byte>(), values.dim(1),
                      values.dim(2) * SizeOf(values.dtype()), call.Input(1).Elements<int32_t>(),
                      outputs[0].MutableElements<std::byte>(), /*batched=*/true);
  return absl::OkStatus();
}

const RegisterKernel kGather(kOnnxDomain, "Gather", Gather);
const RegisterKernel kTosaGather(kTosaDomain, "GATHER", TosaGather);

}  // namespace
}  // namespace opdiff
