#include "kernels/pool.h"

#include "backends/highway/kernel.h"
#include "backends/highway/sweep.h"
#include "kernels/convert.h"

namespace opdiff {
namespace {

absl::Status Pool(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = kernels::Widen(call.Input(0));
  Tensor y(x.dtype(), outputs[0].dims());
  const auto axes = SweepAxes(call, x.dims(), y.dims(), call.Ints("kernel_shape"));
  if (call.node().op == "AveragePool") {
    kernels::AveragePool(x, axes, call.Int("count_include_pad") != 0, y);
  } else {
    kernels::MaxPool(x, axes, y);
  }
  if (outputs.size() > 1) {
    kernels::LocateMaxima(x, y, axes, call.Int("storage_order") != 0, outputs[1]);
  }
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status GlobalPool(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = kernels::Widen(call.Input(0));
  Tensor y(x.dtype(), outputs[0].dims());
  kernels::GlobalPool(x, call.node().op == "GlobalAveragePool", y);
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

const RegisterKernel kGlobalAveragePool(kOnnxDomain, "GlobalAveragePool", GlobalPool);
const RegisterKernel kGlobalMaxPool(kOnnxDomain, "GlobalMaxPool", GlobalPool);
const RegisterKernel kAveragePool(kOnnxDomain, "AveragePool", Pool);
const RegisterKernel kMaxPool(kOnnxDomain, "MaxPool", Pool);

}  // namespace
}  // namespace opdiff
