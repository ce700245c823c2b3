#include "kernels/conv.h"

#include "backends/highway/kernel.h"
#include "backends/highway/sweep.h"
#include "backends/highway/zero_point.h"
#include "kernels/binary.h"
#include "kernels/conv_transpose.h"
#include "kernels/convert.h"
#include "kernels/unary.h"

namespace opdiff {
namespace {

// Zeros if the node has none.
Tensor Bias(const Call& call, const Tensor& y) {
  return call.HasInput(2) ? kernels::Widen(call.Input(2))
                          : Tensor(kernels::Widened(y.dtype()), {y.dim(1)});
}

auto Axes(const Call& call, const Tensor& y) {
  return SweepAxes(call, call.Input(0).dims(), y.dims(),
                   absl::MakeSpan(call.Input(1).dims()).subspan(2));
}

// In the type that kernels compute in.
Tensor Convolved(const Call& call, const Tensor& y,
                 const std::optional<kernels::UnaryOp>& activation = {}) {
  return kernels::Convolve(kernels::Widen(call.Input(0)), kernels::Widen(call.Input(1)),
                           Bias(call, y), call.Int("group", 1), Axes(call, y), activation);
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
  std::vector<double> params = call.Floats("activation_params");
  params.resize(2);
  std::optional<kernels::UnaryOp> activation;
  for (const auto& [name, function] : kActivations) {
    if (name == call.String("activation")) activation = {function, params[0], params[1]};
  }
  Tensor y = Convolved(call, outputs[0], call.HasInput(3) ? std::nullopt : activation);
  if (call.HasInput(3)) {
    y = kernels::Apply(kernels::Binary::kAdd, y, call.Input(3), y.dims());
    if (activation) y = kernels::Apply(*activation, y);
  }
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status ConvInteger(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  y = kernels::ConvolveBytes(WithZeroPoint(call, call.Input(0), 2, 0),
                             WithZeroPoint(call, call.Input(1), 3, 0),
                             Tensor(y.dtype(), {y.dim(1)}), call.Int("group", 1), Axes(call, y));
  return absl::OkStatus();
}

absl::Status ConvTranspose(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = kernels::Widen(call.Input(0));
  const Tensor w = kernels::Widen(call.Input(1));
  Tensor y = kernels::FillChannels(Bias(call, outputs[0]), outputs[0].dims());
  const auto axes =
      TransposedSweepAxes(call, x.dims(), y.dims(), absl::MakeSpan(w.dims()).subspan(2));
  kernels::AddTransposedConvolution(x, w, call.Int("group", 1), axes, y);
  outputs[0] = kernels::Narrow(y, outputs[0].dtype());
  return absl::OkStatus();
}

const RegisterKernel kConvInteger(kOnnxDomain, "ConvInteger", ConvInteger);
const RegisterKernel kConvTranspose(kOnnxDomain, "ConvTranspose", ConvTranspose);
const RegisterKernel kConv(kOnnxDomain, "Conv", Conv);
const RegisterKernel kFusedConv(kMicrosoftDomain, "FusedConv", FusedConv);

}  // namespace
}  // namespace opdiff
