// CANN's own elementwise operators and normalisations.
#include "backends/highway/kernel.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/logic.h"
#include "kernels/normalize.h"
#include "kernels/reduce.h"
#include "kernels/unary.h"

namespace opdiff {
namespace {

using kernels::Apply;
using kernels::Binary;
using kernels::Reduction;
using kernels::Unary;

absl::Status Rsqrt(const Call& call, absl::Span<Tensor> y) {
  y[0] = Apply({Unary::kReciprocal}, Apply({Unary::kSqrt}, call.Input(0)));
  return absl::OkStatus();
}

absl::Status Square(const Call& call, absl::Span<Tensor> y) {
  y[0] = Apply(Binary::kMul, call.Input(0), call.Input(0), y[0].dims());
  return absl::OkStatus();
}

absl::Status NotEqual(const Call& call, absl::Span<Tensor> y) {
  const Tensor equal =
      Apply(kernels::Comparison::kEqual, call.Input(0), call.Input(1), y[0].dims());
  y[0] =
      Apply(kernels::Bitwise::kXor, equal, Tensor::FromInts(DType::kBool, {}, {1}), equal.dims());
  return absl::OkStatus();
}

absl::Status ClipByValue(const Call& call, absl::Span<Tensor> y) {
  const Tensor capped = Apply(Binary::kMin, call.Input(0), call.Input(2), y[0].dims());
  y[0] = Apply(Binary::kMax, capped, call.Input(1), capped.dims());
  return absl::OkStatus();
}

// The shape of the statistics tells which axes are normalised.
absl::Status Norm(const Call& call, absl::Span<Tensor> outputs) {
  const auto input = [&](size_t i) { return kernels::Cast(call.Input(i), DType::kFloat32); };
  const Tensor x = input(0);
  const Tensor rows = x.Reshaped({outputs[1].size(), x.size() / outputs[1].size()});
  const auto statistic = [&](Reduction reduction) {
    return kernels::Reduce(reduction, rows).Reshaped(outputs[1].dims());
  };
  const bool rms = call.node().op == "RmsNorm";
  const Tensor zero(DType::kFloat32, {});
  const Tensor mean = rms ? zero : statistic(Reduction::kMean);
  const Tensor variance = statistic(rms ? Reduction::kMeanSquare : Reduction::kVariance);
  const Tensor inverse =
      kernels::InverseDeviation(variance, static_cast<float>(call.Float("epsilon")));
  const auto give = [](Tensor& output, const Tensor& y) {
    output = kernels::Cast(y, output.dtype());
  };
  give(outputs[0], kernels::Normalize(x, mean, inverse, input(1), rms ? zero : input(2)));
  if (!rms) give(outputs[1], mean);
  give(outputs.back(), call.node().op == "LayerNorm" ? variance : inverse);
  return absl::OkStatus();
}

const RegisterKernel kKernels[] = {
    {kCannDomain, "Rsqrt", Rsqrt},       {kCannDomain, "Square", Square},
    {kCannDomain, "NotEqual", NotEqual}, {kCannDomain, "ClipByValue", ClipByValue},
    {kCannDomain, "LayerNorm", Norm},    {kCannDomain, "LayerNormV3", Norm},
    {kCannDomain, "RmsNorm", Norm},
};

}  // namespace
}  // namespace opdiff
