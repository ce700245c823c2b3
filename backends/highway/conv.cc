#include "kernels/conv.h"

#include "backends/highway/kernel.h"
#include "backends/highway/sweep.h"
#include "backends/highway/zero_point.h"
#include "kernels/convert.h"
#include "kernels/unary.h"

namespace opdiff {
namespace {

// The node's convolution and bias added to `start`, in the type that kernels compute in.
Tensor Convolved(const Call& call, const Tensor& start) {
  const Tensor x = kernels::Widen(call.Input(0));
  const Tensor w = kernels::Widen(call.Input(1));
  const Tensor bias = call.HasInput(2) ? kernels::Widen(call.Input(2)) : Tensor();
  Tensor y = kernels::Widen(start);
  const auto axes = SweepAxes(call, x.dims(), y.dims(), absl::MakeSpan(w.dims()).subspan(2));
  kernels::AddConvolution(x, w, call.HasInput(2) ? &bias : nullptr, call.Int("group", 1), axes, y);
  return y;
}

absl::Status Conv(const Call& call, absl::Span<Tensor> outputs) {
  outputs[0] = kernels::Narrow(Convolved(call, outputs[0]), outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status FusedConv(const Call& call, absl::Span<Tensor> outputs) {
  using kernels::Unary;
  constexpr std::pair<std::string_view, Unary> kActivations[] = {
      {"Relu", Unary::kRelu},       {"Tanh", Unary::kTanh},
      {"Sigmoid", Unary::kSigmoid}, {"LeakyRelu", Unary::kLeakyRelu},
      {"Clip", Unary::kClip},       {"HardSigmoid", Unary::kHardSigmoid}};
  Tensor y = Convolved(call, call.HasInput(3) ? call.Input(3) : outputs[0]);
  std::vector<double> params = call.Floats("activation_params");
  params.resize(2);
  for (const auto& [name, function] : kActivations) {
    if (name != call.String("activation")) continue;
    kernels::ApplyInPlace({function, params[0], params[1]}, y.MutableElements<float>());
  }
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status ConvInteger(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = Centred(call, 0, 0);
  const Tensor w = Centred(call, 1, 0);
  Tensor& y = outputs[0];
  const auto axes = SweepAxes(call, x.dims(), y.dims(), absl::MakeSpan(w.dims()).subspan(2));
  kernels::AddConvolution(x, w, nullptr, call.Int("group", 1), axes, y);
  return absl::OkStatus();
}

absl::Status ConvTranspose(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = kernels::Widen(call.Input(0));
  const Tensor w = kernels::Widen(call.Input(1));
  const Tensor bias = call.HasInput(2) ? kernels::Widen(call.Input(2)) : Tensor();
  Tensor y(x.dtype(), outputs[0].dims());
  const auto axes =
      TransposedSweepAxes(call, x.dims(), y.dims(), absl::MakeSpan(w.dims()).subspan(2));
  kernels::AddTransposedConvolution(x, w, call.HasInput(2) ? &bias : nullptr, call.Int("group", 1),
                                    axes, y);
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

const RegisterKernel kConvInteger(kOnnxDomain, "ConvInteger", ConvInteger);
const RegisterKernel kConvTranspose(kOnnxDomain, "ConvTranspose", ConvTranspose);
const RegisterKernel kConv(kOnnxDomain, "Conv", Conv);
const RegisterKernel kFusedConv(kMicrosoftDomain, "FusedConv", FusedConv);

}  // namespace
}  // namespace opdiff
