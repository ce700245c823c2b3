#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"
#include "kernels/convert.h"
#include "kernels/fill.h"
#include "kernels/pick.h"
#include "kernels/resample.h"

namespace opdiff {
namespace {

// The axes from the one that shrinks most to the one that grows most, which keeps steps small.
std::vector<int> CheapestOrder(const Tensor& x, const Tensor& y) {
  std::vector<int> order(x.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order,
                           [&](int a, int b) { return y.dim(a) * x.dim(b) < y.dim(b) * x.dim(a); });
  return order;
}

struct Mapping {
  double scale = 1;
  // The output's length before it was rounded down.
  double span = 0;
  double roi_start = 0;
  double roi_end = 1;
};

std::vector<Mapping> Mappings(const Call& call, const Tensor& x, const Tensor& y) {
  std::vector<int64_t> axes = call.Ints("axes");
  if (axes.empty()) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis = FromFront(axis, x);

  std::vector<double> scales = call.Floats("scales");
  const bool from_sizes = scales.empty();
  if (from_sizes) {
    const std::vector<double> sizes = call.Floats("sizes");
    for (size_t i = 0; i < axes.size(); ++i) scales.push_back(sizes[i] / x.dim(axes[i]));
    const std::string policy = call.String("keep_aspect_ratio_policy");
    if (policy == "not_larger") scales.assign(axes.size(), std::ranges::min(scales));
    if (policy == "not_smaller") scales.assign(axes.size(), std::ranges::max(scales));
  }

  const std::vector<double> roi = call.Floats("roi");
  std::vector<Mapping> mappings(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) mappings[axis].span = y.dim(axis);
  for (size_t i = 0; i < axes.size(); ++i) {
    Mapping& mapping = mappings[axes[i]];
    mapping.scale = scales[i];
    if (!from_sizes) mapping.span = scales[i] * x.dim(axes[i]);
    if (roi.size() == 2 * axes.size()) {
      mapping.roi_start = roi[i];
      mapping.roi_end = roi[axes.size() + i];
    }
  }
  return mappings;
}

double Centre(std::string_view transform, const Mapping& m, double in, double out, double p) {
  if (transform == "asymmetric") return p / m.scale;
  if (transform == "tf_half_pixel_for_nn") return (p + 0.5) / m.scale;
  if (transform == "align_corners") return out > 1 ? p * (in - 1) / (m.span - 1) : 0;
  if (transform == "tf_crop_and_resize") {
    if (out == 1) return 0.5 * (m.roi_start + m.roi_end) * (in - 1);
    return m.roi_start * (in - 1) + p * (m.roi_end - m.roi_start) * (in - 1) / (out - 1);
  }
  if (transform == "pytorch_half_pixel" && out == 1) return 0;
  const double offset =
      transform == "half_pixel_symmetric" ? in / 2 * (1 - out / (m.scale * in)) : 0;
  return offset + (p + 0.5) / m.scale - 0.5;
}

std::vector<int32_t> RoundCentres(std::string_view rule, const std::vector<double>& centres,
                                  int64_t length) {
  std::vector<int32_t> pixels;
  pixels.reserve(centres.size());
  for (const double centre : centres) {
    const double inside = std::clamp<double>(centre, 0, length - 1);
    const auto left = static_cast<int32_t>(inside);
    const double past = inside - left;
    const bool right = rule == "ceil"                ? past > 0
                       : rule == "round_prefer_ceil" ? past >= 0.5
                                                     : rule != "floor" && past > 0.5;
    pixels.push_back(left + (right ? 1 : 0));
  }
  return pixels;
}

// Integers are interpolated in float64, then rounded to nearest and clipped.
Tensor ToArithmetic(const Tensor& x) {
  return IsFloat(x.dtype()) ? kernels::Widen(x)
                            : Tensor::FromFloats(DType::kFloat64, x.dims(), x.Floats());
}

Tensor FromArithmetic(const Tensor& y, DType dtype) {
  if (IsFloat(dtype)) return kernels::Narrow(y, dtype);
  std::vector<double> values = y.Floats();
  for (double& value : values) value = std::nearbyint(value);
  return Tensor::FromFloats(dtype, y.dims(), values);
}

void FillSlice(const Tensor& element, int axis, int64_t position, Tensor& y) {
  const size_t slice = ElementCount(absl::MakeSpan(y.dims()).subspan(axis + 1)) * SizeOf(y.dtype());
  const absl::Span<std::byte> bytes = y.MutableElements<std::byte>();
  for (size_t at = position * slice; at < bytes.size(); at += y.dim(axis) * slice) {
    kernels::Fill(element.bytes(), bytes.subspan(at, slice));
  }
}

absl::Status Resize(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  Tensor& y = outputs[0];
  if (y.size() == 0) return absl::OkStatus();
  const std::string mode = call.String("mode");
  const std::string transform = call.String("coordinate_transformation_mode", "asymmetric");
  const std::vector<Mapping> mappings = Mappings(call, x, y);

  std::vector<std::pair<int, int64_t>> outside;
  kernels::Picks picks(x.rank());
  Tensor value = mode == "nearest" ? x : ToArithmetic(x);
  for (const int axis : CheapestOrder(x, y)) {
    const Mapping& mapping = mappings[axis];
    const double stretch = call.Int("antialias") == 1 ? std::max(1 / mapping.scale, 1.0) : 1;
    bool unchanged = x.dim(axis) == y.dim(axis) && stretch == 1;
    std::vector<double> centres(y.dim(axis));
    for (int64_t p = 0; p < y.dim(axis); ++p) {
      centres[p] = Centre(transform, mapping, x.dim(axis), y.dim(axis), p);
      unchanged = unchanged && centres[p] == p;
      if (transform == "tf_crop_and_resize" && (centres[p] < 0 || centres[p] > x.dim(axis) - 1)) {
        outside.emplace_back(axis, p);
        centres[p] = 0;
      }
    }
    if (unchanged) continue;
    if (mode == "nearest") {
      const std::string rule = call.String("nearest_mode", mapping.scale < 1 ? "ceil" : "floor");
      picks[axis] = RoundCentres(rule, centres, x.dim(axis));
    } else {
      value = kernels::InterpolateAlong(value, axis, centres,
                                        {.cubic = mode == "cubic",
                                         .cubic_a = call.Float("cubic_coeff_a"),
                                         .stretch = stretch,
                                         .repeat_edge = call.Int("exclude_outside") == 0});
    }
  }
  y = mode == "nearest" ? kernels::Pick(x, picks) : FromArithmetic(value, x.dtype());
  const Tensor element = Tensor::FromFloats(y.dtype(), {}, {call.Float("extrapolation_value")});
  for (const auto& [axis, position] : outside) FillSlice(element, axis, position, y);
  return absl::OkStatus();
}

absl::Status UpsampleNearest3d(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  if (x.size() == 0) {
    outputs[0].SetZeros();
    return absl::OkStatus();
  }
  const float offset = call.node().op == "UpsampleNearestExact3d" ? 0.5F : 0;
  kernels::Picks picks(x.rank());
  for (int axis = 2; axis < x.rank(); ++axis) {
    const auto in = static_cast<float>(x.dim(axis));
    const auto scale = static_cast<float>(call.Float(std::string("scale_") + "dhw"[axis - 2]));
    std::vector<int32_t> pixels(outputs[0].dim(axis));
    const float step = scale > 0 ? 1 / scale : in / static_cast<float>(pixels.size());
    for (size_t p = offset > 0 ? 0 : 1; p < pixels.size(); ++p) {
      pixels[p] = static_cast<int32_t>(std::min((static_cast<float>(p) + offset) * step, in - 1));
    }
    picks[axis] = std::move(pixels);
  }
  outputs[0] = kernels::Pick(x, picks);
  return absl::OkStatus();
}

const RegisterKernel kResize(kOnnxDomain, "Resize", Resize);
const RegisterKernel kUpsample(kOnnxDomain, "Upsample", Resize);
const RegisterKernel kUpsampleNearest3d(kCannDomain, "UpsampleNearest3d", UpsampleNearest3d);
const RegisterKernel kUpsampleNearestExact3d(kCannDomain, "UpsampleNearestExact3d",
                                             UpsampleNearest3d);

}  // namespace
}  // namespace opdiff
