// TOSA's own operators. Fixed-point arithmetic is done in int64.
#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "backends/highway/kernel.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/conv.h"
#include "kernels/fixed_point.h"
#include "kernels/gather.h"
#include "kernels/scatter.h"

namespace opdiff {
namespace {

using kernels::Binary;
using kernels::Cast;

Tensor Wide(const Tensor& x) { return Cast(x, DType::kInt64); }

// One value is a scalar, which broadcasts to any rank.
Tensor Wide(const std::vector<int64_t>& values) {
  return Tensor::FromInts(DType::kInt64, values.size() == 1 ? Dims{} : Dims{std::ssize(values)},
                          values);
}

// `b` broadcasts to `a`.
Tensor With(Binary function, const Tensor& a, const Tensor& b) {
  return kernels::Apply(function, a, b, a.dims());
}

Tensor With(Binary function, const Tensor& a, Int128 b) {
  return With(function, a, Tensor::FromInts(a.dtype(), {}, {static_cast<int64_t>(b)}));
}

Tensor Clamp(const Tensor& x, Int128 lo, Int128 hi) {
  return With(Binary::kMin, With(Binary::kMax, x, lo), hi);
}

Tensor Requantize(const Call& call, const Tensor& product, const Tensor& shift, DType to) {
  const Tensor steps = kernels::ShiftToNearest(product, shift, product.dims());
  return Cast(Clamp(With(Binary::kAdd, steps, call.Int("output_zp")), MinValue(to), MaxValue(to)),
              to);
}

// The slices of `x` at these places along an axis.
Tensor Take(const Tensor& x, int axis, absl::Span<const int32_t> places) {
  Dims dims = x.dims();
  dims[axis] = std::ssize(places);
  Tensor y(x.dtype(), dims);
  const size_t row = ElementCount(absl::MakeSpan(dims).subspan(axis + 1)) * SizeOf(x.dtype());
  kernels::GatherRows(x.Elements<std::byte>(), x.dim(axis), row, places,
                      y.MutableElements<std::byte>());
  return y;
}

absl::Status Rescale(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = With(Binary::kSub, Wide(call.Input(0)), call.Int("input_zp"));
  const Tensor shift = Wide(call.Ints("shift"));
  Tensor product = With(Binary::kMul, x, Wide(call.Ints("multiplier")));
  if (call.Int("double_round") != 0) {
    const Tensor applies = Clamp(With(Binary::kSub, shift, 31), 0, 1);
    const Tensor away = With(Binary::kMul, Clamp(x, -1, 1), With(Binary::kMul, applies, 1 << 30));
    product = With(Binary::kAdd, product, away);
  }
  outputs[0] = Requantize(call, product, shift, outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status Table(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = Wide(call.Input(0));
  const auto entries = [&](const Tensor& from_middle, int64_t middle) {
    const Tensor places = Cast(With(Binary::kAdd, from_middle, middle), DType::kInt32);
    return Wide(Take(call.Input(1), 0, places.Elements<int32_t>())).Reshaped(x.dims());
  };
  if (outputs[0].dtype() == DType::kInt8) {
    outputs[0] = Cast(entries(x, 128), DType::kInt8);
    return absl::OkStatus();
  }
  const Tensor coarse = kernels::ShiftDown(x, Wide(Dims{7}), x.dims());
  const Tensor fine = With(Binary::kSub, x, With(Binary::kMul, coarse, 128));
  const Tensor base = entries(coarse, 256);
  const Tensor rise = With(Binary::kMul, With(Binary::kSub, entries(coarse, 257), base), fine);
  outputs[0] = Cast(With(Binary::kAdd, With(Binary::kMul, base, 128), rise), DType::kInt32);
  return absl::OkStatus();
}

absl::Status Mul(const Call& call, absl::Span<Tensor> outputs) {
  const Dims dims = outputs[0].dims();
  const Tensor product =
      kernels::Apply(Binary::kMul, Wide(call.Input(0)), Wide(call.Input(1)), dims);
  outputs[0] =
      Cast(kernels::ShiftToNearest(product, Wide(Dims{call.Int("shift")}), dims), DType::kInt32);
  return absl::OkStatus();
}

absl::Status ShiftRight(const Call& call, absl::Span<Tensor> outputs) {
  const auto shift = call.Int("round") != 0 ? kernels::ShiftToNearest : kernels::ShiftDown;
  outputs[0] =
      Cast(shift(Wide(call.Input(0)), Wide(call.Input(1)), outputs[0].dims()), outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status Clz(const Call& call, absl::Span<Tensor> outputs) {
  outputs[0] = kernels::CountLeadingZeros(call.Input(0));
  return absl::OkStatus();
}

Tensor Ones(Dims dims) { return With(Binary::kAdd, Tensor(DType::kInt32, std::move(dims)), 1); }

// A convolution with ones, which takes the channels for a third axis of one image.
Tensor WindowSums(const Call& call, const Tensor& x, const Dims& pooled) {
  const Dims kernel = call.Ints("kernel");
  const Dims stride = call.Ints("stride");
  const Dims pad = call.Ints("pad");
  const kernels::SweepAxis axes[] = {
      {x.dim(1), pooled[1], kernel[0], stride[0], /*spacing=*/1, pad[0], pad[1]},
      {x.dim(2), pooled[2], kernel[1], stride[1], /*spacing=*/1, pad[2], pad[3]},
      {x.dim(3), x.dim(3)}};
  const Tensor sums =
      kernels::Convolve(x.Reshaped({x.dim(0), 1, x.dim(1), x.dim(2), x.dim(3)}),
                        Ones({1, 1, kernel[0], kernel[1], 1}), Tensor(DType::kInt32, {1}), 1, axes);
  return Wide(sums).Reshaped({x.dim(0), pooled[1], pooled[2], x.dim(3)});
}

absl::Status AvgPool(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor x = With(Binary::kSub, Cast(call.Input(0), DType::kInt32), call.Int("input_zp"));
  const Tensor counts = WindowSums(call, Ones({1, x.dim(1), x.dim(2), 1}), outputs[0].dims());
  Tensor multiplier(counts.type());
  Tensor shift(counts.type());
  for (int64_t i = 0; i < counts.size(); ++i) {
    const uint64_t count = counts.Elements<uint64_t>()[i];
    const int bits = std::bit_width(count - 1);
    multiplier.SetInt(i, (uint64_t{0x40000001} << bits) / count);
    shift.SetInt(i, 30 + bits);
  }
  const Tensor product = With(Binary::kMul, WindowSums(call, x, outputs[0].dims()), multiplier);
  outputs[0] = Requantize(call, product, shift, outputs[0].dtype());
  return absl::OkStatus();
}

// Resizes axis 1 or 2. A bilinear image is int64 or float32.
Tensor ResizeAxis(const Call& call, const Tensor& x, int axis, int64_t length) {
  const Dims scale = call.Ints("scale");
  const auto numerator = static_cast<double>(scale[2 * axis - 2]);
  const auto denominator = static_cast<double>(scale[2 * axis - 1]);
  const auto offset = static_cast<double>(call.Ints("offset")[axis - 1]);
  const auto pixel = [&](double at) {
    return std::clamp(static_cast<int32_t>(at), 0, static_cast<int32_t>(x.dim(axis) - 1));
  };
  std::vector<int32_t> nearest;
  std::vector<int32_t> first;
  std::vector<int32_t> second;
  Tensor first_share(x.dtype(), axis == 1 ? Dims{length, 1, 1} : Dims{length, 1});
  Tensor second_share(first_share.type());
  const double unit = IsFloat(x.dtype()) ? numerator : 1;
  for (int64_t i = 0; i < length; ++i) {
    const double parts = static_cast<double>(i) * denominator + offset;
    const double floor = std::floor(parts / numerator);
    nearest.push_back(pixel(std::floor(parts / numerator + 0.5)));
    first.push_back(pixel(floor));
    second.push_back(pixel(floor + 1));
    first_share.SetFloat(i, ((floor + 1) * numerator - parts) / unit);
    second_share.SetFloat(i, (parts - floor * numerator) / unit);
  }
  if (call.String("mode") == "NEAREST") return Take(x, axis, nearest);
  return With(Binary::kAdd, With(Binary::kMul, Take(x, axis, first), first_share),
              With(Binary::kMul, Take(x, axis, second), second_share));
}

absl::Status Resize(const Call& call, absl::Span<Tensor> outputs) {
  Tensor y = call.Input(0);
  if (call.String("mode") == "BILINEAR") {
    y = Cast(y, IsFloat(y.dtype()) ? DType::kFloat32 : DType::kInt64);
  }
  // In the order that keeps the image between the two passes small.
  const Dims dims = outputs[0].dims();
  const int first = dims[1] * y.dim(2) <= dims[2] * y.dim(1) ? 1 : 2;
  for (const int axis : {first, 3 - first}) y = ResizeAxis(call, y, axis, dims[axis]);
  outputs[0] = Cast(y, outputs[0].dtype());
  return absl::OkStatus();
}

absl::Status Scatter(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& values = call.Input(0);
  Tensor starts(DType::kInt32, {values.dim(0), 1});
  for (int64_t n = 0; n < starts.size(); ++n) starts.SetInt(n, n * values.dim(1));
  const Tensor rows = With(Binary::kAdd, call.Input(1), starts);
  outputs[0] = kernels::ScatterRows(values, call.Input(2), rows.Elements<int32_t>(), values.dim(2),
                                    std::nullopt);
  return absl::OkStatus();
}

const RegisterKernel kRescale(kTosaDomain, "RESCALE", Rescale);
const RegisterKernel kTable(kTosaDomain, "TABLE", Table);
const RegisterKernel kMul(kTosaDomain, "MUL", Mul);
const RegisterKernel kShiftRight(kTosaDomain, "ARITHMETIC_RIGHT_SHIFT", ShiftRight);
const RegisterKernel kClz(kTosaDomain, "CLZ", Clz);
const RegisterKernel kAvgPool(kTosaDomain, "AVG_POOL2D", AvgPool);
const RegisterKernel kResize(kTosaDomain, "RESIZE", Resize);
const RegisterKernel kScatter(kTosaDomain, "SCATTER", Scatter);

}  // namespace
}  // namespace opdiff
