#include "kernels/grid_sample.h"

#include <string>

#include "backends/highway/kernel.h"
#include "kernels/cast.h"

namespace opdiff {
namespace {

absl::Status GridSample(const Call& call, absl::Span<Tensor> outputs) {
  if (outputs[0].size() == 0) return absl::OkStatus();
  using enum kernels::GridSampling::Padding;
  const std::string mode = call.String("mode");
  const std::string padding = call.String("padding_mode");
  const kernels::GridSampling how = {.taps = mode == "nearest"          ? 1
                                             : mode.ends_with("linear") ? 2
                                                                        : 4,
                                     .padding = padding == "zeros"    ? kZeros
                                                : padding == "border" ? kBorder
                                                                      : kReflection,
                                     .align_corners = call.Int("align_corners") == 1};
  const Tensor& x = call.Input(0);
  const DType working = x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  Tensor y = Tensor::Unwritten({working, outputs[0].dims()});
  kernels::GridSample(how, kernels::Cast(x, working), kernels::Cast(call.Input(1), working), y);
  outputs[0] = kernels::Cast(y, x.dtype());
  return absl::OkStatus();
}

const RegisterKernel kGridSample(kOnnxDomain, "GridSample", GridSample);

}  // namespace
}  // namespace opdiff
