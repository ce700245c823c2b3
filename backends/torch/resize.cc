// Resampling.
#include <algorithm>

#include "backends/torch/mapping.h"
#include "ops/families/resize_geometry.h"

namespace opdiff::aten {
namespace {

using Axes = std::vector<ResizeAxis>;

bool Shrinks(const Axes& axes) {
  return std::ranges::any_of(axes, [](const ResizeAxis& axis) { return axis.out < axis.in; });
}

// The node's coordinate_transformation_mode, with half_pixel for those that equal it here.
std::string Transform(const Call& call, const Axes& axes) {
  const std::string mode = call.String("coordinate_transformation_mode", "asymmetric");
  const bool collapses = std::ranges::any_of(
      axes, [](const ResizeAxis& axis) { return axis.out == 1 && axis.in > 1; });
  if (mode == "half_pixel_symmetric" || (mode == "pytorch_half_pixel" && !collapses)) {
    return "half_pixel";
  }
  return mode;
}

Value Nearest(const Call& call, const Axes& axes, const Value& image, const Dims& size) {
  const std::string transform = Transform(call, axes);
  const std::string rounding = call.String("nearest_mode", "floor");
  if (call.opset() < 11 && Shrinks(axes)) {
    return Unsupported("opset 10 does not say which pixel is nearest in a shrinking axis");
  }
  if (transform == "asymmetric" && rounding == "floor") {
    return Op(absl::StrCat("upsample_nearest", size.size(), "d"), {image, size});
  }
  if ((transform == "half_pixel" && rounding == "round_prefer_ceil") ||
      (transform == "tf_half_pixel_for_nn" && rounding == "floor")) {
    return Op(absl::StrCat("_upsample_nearest_exact", size.size(), "d"), {image, size});
  }
  return Unsupported("ATen has no nearest mode for ", transform, " with ", rounding);
}

Value Interpolate(const Call& call, const Axes& axes, const Value& image, const Dims& size) {
  const std::string transform = Transform(call, axes);
  const bool corners = transform == "align_corners";
  if (!corners && transform != "half_pixel") return Unsupported("ATen has no ", transform);
  if (!IsFloat(call.Input(0).dtype())) return Unsupported("ATen interpolates integers its own way");
  if (call.Int("antialias") != 0 && Shrinks(axes)) {
    return Unsupported("ATen's antialiasing follows Pillow at the edges");
  }
  if (call.String("mode") == "linear") {
    constexpr const char* kNames[] = {"upsample_linear1d", "upsample_bilinear2d",
                                      "upsample_trilinear3d"};
    return Op(kNames[size.size() - 1], {image, size, corners});
  }
  if (size.size() != 2 || call.Float("cubic_coeff_a") != -0.75 ||
      call.Int("exclude_outside") != 0) {
    return Unsupported("ATen's cubic mode takes two axes, a = -0.75 and repeated edges");
  }
  return Op("upsample_bicubic2d", {image, size, corners});
}

Results Resize(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, ResizeAxes(call));
  Dims size;
  for (const ResizeAxis& axis : axes) {
    if (axis.in == 0 || axis.out == 0) return Unsupported("ATen resizes no empty tensor");
    if (axis.in * axis.numerator != axis.out * axis.denominator) {
      return Unsupported("a resized length that is not whole has two readings");
    }
    // The axes from the first one that changes, and at least the last.
    if (!size.empty() || axis.in != axis.out || &axis == &axes.back()) size.push_back(axis.out);
  }
  const std::string mode = call.String("mode");
  if (mode == "cubic" && size.size() == 1 && axes.size() > 1) {
    size.insert(size.begin(), axes[axes.size() - 2].out);
  }
  if (size.size() > 3) return Unsupported("ATen resizes only the last three axes");
  return OnLastAxes(call.Input(0), std::ssize(size), [&](const Value& image) {
    return (mode == "nearest" ? Nearest : Interpolate)(call, axes, image, size);
  });
}

Results UpsampleNearest3d(const Call& call) {
  if (call.Input(0).dim(1) == 0) return Unsupported("in ATen only a batch may be empty");
  const auto scale = [&](const char* name) {
    return call.Float(name) > 0 ? Argument(call.Float(name)) : kNone;
  };
  return Op("upsample_nearest3d", {call.Input(0), call.Ints("output_size"), scale("scale_d"),
                                   scale("scale_h"), scale("scale_w")});
}

const RegisterMappings kMappings = {
    {"Resize", Resize},
    {"Upsample", Resize},
    {"cann.UpsampleNearest3d", UpsampleNearest3d},
};

}  // namespace
}  // namespace opdiff::aten
