#include "kernels/pool.h"

#include "backends/highway/kernel.h"
#include "backends/highway/sweep.h"
#include "kernels/reduce.h"

namespace opdiff {
namespace {

absl::Status Pool(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  const auto axes = SweepAxes(call, x.dims(), y.dims(), call.Ints("kernel_shape"));
  if (call.node().op == "AveragePool") {
    kernels::AveragePool(x, axes, call.Int("count_include_pad") != 0, y);
  } else {
    kernels::MaxPool(x, axes, y);
  }
  if (outputs.size() > 1) {
    kernels::LocateMaxima(x, y, axes, call.Int("storage_order") != 0, outputs[1]);
  }
  return absl::OkStatus();
}

absl::Status GlobalPool(const Call& call, absl::Span<Tensor> outputs) {
  using kernels::Reduction;
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  y.SetZeros();
  if (x.size() == 0) return absl::OkStatus();
  const Reduction reduction =
      call.node().op == "GlobalAveragePool" ? Reduction::kMean : Reduction::kMax;
  y = kernels::Reduce(reduction, x.Reshaped({y.size(), x.size() / y.size()})).Reshaped(y.dims());
  return absl::OkStatus();
}

const RegisterKernel kGlobalAveragePool(kOnnxDomain, "GlobalAveragePool", GlobalPool);
const RegisterKernel kGlobalMaxPool(kOnnxDomain, "GlobalMaxPool", GlobalPool);
const RegisterKernel kAveragePool(kOnnxDomain, "AveragePool", Pool);
const RegisterKernel kMaxPool(kOnnxDomain, "MaxPool", Pool);

}  // namespace
}  // namespace opdiff
