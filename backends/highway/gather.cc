#include "kernels/gather.h"

#include <vector>

#include "backends/highway/kernel.h"

namespace opdiff {
namespace {

absl::Status Gather(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& data = call.Input(0);
  const int64_t axis = (call.Int("axis") + data.rank()) % data.rank();
  const int64_t length = data.dim(axis);
  std::vector<int32_t> indices;
  for (const int64_t index : call.Input(1).Ints()) indices.push_back((index + length) % length);
  size_t row_bytes = SizeOf(data.dtype());
  for (int later = axis + 1; later < data.rank(); ++later) row_bytes *= data.dim(later);
  kernels::GatherRows(data.Elements<std::byte>(), length, row_bytes, indices,
                      outputs[0].MutableElements<std::byte>());
  return absl::OkStatus();
}

absl::Status TosaGather(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& values = call.Input(0);
  const size_t rows = values.dim(1);
  const size_t picks = call.Input(1).dim(1);
  const size_t row_bytes = values.dim(2) * SizeOf(values.dtype());
  for (int64_t batch = 0; batch < values.dim(0); ++batch) {
    kernels::GatherRows(
        values.Elements<std::byte>().subspan(batch * rows * row_bytes, rows * row_bytes), rows,
        row_bytes, call.Input(1).Elements<int32_t>().subspan(batch * picks, picks),
        outputs[0].MutableElements<std::byte>().subspan(batch * picks * row_bytes,
                                                        picks * row_bytes));
  }
  return absl::OkStatus();
}

const RegisterKernel kGather(kOnnxDomain, "Gather", Gather);
const RegisterKernel kTosaGather(kTosaDomain, "GATHER", TosaGather);

}  // namespace
}  // namespace opdiff
