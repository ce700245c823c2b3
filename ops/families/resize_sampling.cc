#include "ops/families/resize_sampling.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace opdiff {
namespace {

// One step of resizing an axis at a time.
struct Pass {
  int axis;
  Dims dims;  // Of the result.
  int64_t in;
  int64_t inner;

  // For element `i` of the result: its position on the axis, and the element at `index` instead.
  int64_t Position(int64_t i) const { return i / inner % dims[axis]; }
  int64_t Source(int64_t i, int64_t index) const {
    return (i / inner / dims[axis] * in + index) * inner + i % inner;
  }
};

// Axes that shrink go first, so that no step is larger than both the input and the output.
std::vector<Pass> Passes(Dims dims, const Dims& target) {
  std::vector<int> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return target[axis] <= dims[axis]; });
  std::vector<Pass> passes;
  for (const int axis : order) {
    const int64_t in = std::exchange(dims[axis], target[axis]);
    passes.push_back({axis, dims, in, ElementCount(absl::MakeSpan(dims).subspan(axis + 1))});
  }
  return passes;
}

// The largest power of two that divides x; infinite for zero.
double Grain(double x) { return Real::Element(DType::kFloat64, x).grain; }

// Integers are interpolated in float32.
const FloatFormat& ArithmeticOf(DType dtype) {
  return FormatOf(IsFloat(dtype) ? dtype : DType::kFloat32);
}

struct Tap {
  int64_t index;
  double weight;
  // How far off an implementation's weight may be.
  double error;
};

// The pixels around one source coordinate. It includes the neighbours of weight zero, which an
// implementation may read and multiply.
struct Window {
  std::vector<Tap> taps;
  // A power of two that divides every weight, if they are computed exactly; else 0.
  double grain = 0;
  // False if the weights add up to nothing, and so cannot be normalised.
  bool defined = true;
};

// The triangle, or equation 4 of Keys, "Cubic convolution interpolation" (1981).
double Weight(const ResizeFilter& filter, double d) {
  const double a = filter.cubic_a;
  if (!filter.cubic) return std::max(1 - d, 0.0);
  if (d < 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

// What evaluating the weight in float32 may add, with the polynomials multiplied out.
double EvaluationError(const ResizeFilter& filter, double d) {
  const double a = std::fabs(filter.cubic_a);
  return FLT_EPSILON * (!filter.cubic ? 2 : d < 0.99 ? 3 * (a + 3) : 32 * a + 6);
}

// Antialiasing stretches the filter by the inverse of this.
double Squeeze(const ResizeFilter& filter, const ResizeAxis& axis) {
  return filter.antialias ? std::min(axis.scale(), 1.0) : 1;
}

double Support(const ResizeFilter& filter) { return filter.cubic ? 2 : 1; }

// How far from the coordinate a pixel may be read. A stretched filter is cut at whole pixels.
double Radius(const ResizeFilter& filter, const ResizeAxis& axis, SourceCoordinate source) {
  return Support(filter) / Squeeze(filter, axis) + (filter.antialias ? 1 : 0) +
         std::min<double>(source.error, axis.in);
}

void Normalise(Window& window) {
  double sum = 0;
  double error = 0;
  for (const Tap& tap : window.taps) {
    sum += tap.weight;
    error += tap.error;
  }
  if (sum == 1 && window.grain > 0) return;
  for (const Tap& tap : window.taps) {
    error += window.taps.size() * FLT_EPSILON / 2 * std::fabs(tap.weight);
  }
  window.grain = 0;
  window.defined = std::fabs(sum) > 2 * error;
  if (!window.defined) return;
  for (Tap& tap : window.taps) {
    tap.weight /= sum;
    tap.error = (tap.error + std::fabs(tap.weight) * error) / (std::fabs(sum) - error);
  }
}

Window WindowAt(const ResizeFilter& filter, const ResizeAxis& axis, SourceCoordinate source,
                DType dtype) {
  const double squeeze = Squeeze(filter, axis);
  const double a = std::fabs(filter.cubic_a);
  const double step = std::min(Grain(source.x), 1.0);
  const double grain = filter.cubic ? std::min(Grain(a), 1.0) * step * step * step : step;
  // The largest partial result in evaluating a weight.
  const double largest = filter.cubic ? 32 * std::max(a, 1.0) : 1;
  const bool exact = source.error == 0 && squeeze == 1 && largest * FLT_EPSILON < grain;
  const double slope = filter.cubic ? a + 1.5 : 1;
  const double shift = source.error * squeeze + (squeeze < 1 ? 2 * FLT_EPSILON : 0);

  Window window{.grain = exact ? (step == 1 ? 1 : grain) : 0};
  const double radius = Radius(filter, axis, source);
  // ONNX Runtime moves a coordinate past the edge to the edge, and reads the neighbours there.
  const auto first =
      static_cast<int64_t>(std::ceil(std::min<double>(source.x, axis.in - 1) - radius));
  for (int64_t k = first; k <= std::max(source.x, 0.0) + radius; ++k) {
    Tap tap{std::clamp<int64_t>(k, 0, axis.in - 1), 0, 0};
    const double d = std::fabs(k - source.x) * squeeze;
    if (d <= Support(filter) + shift && (tap.index == k || !filter.exclude_outside)) {
      tap.weight = Weight(filter, d);
      if (!exact) tap.error = slope * shift + EvaluationError(filter, d);
    }
    window.taps.push_back(tap);
  }
  if (filter.antialias || filter.exclude_outside) Normalise(window);

  // TFLite interpolates 8-bit integers with weights of ten fractional bits.
  const bool fixed_point = SizeOf(dtype) == 1 && window.grain < 0x1p-10;
  if (fixed_point) window.grain = 0;
  for (Tap& tap : window.taps) {
    if (tap.weight == 0 && tap.error == 0) continue;
    if (fixed_point) tap.error += 0x1p-10;
    // In TensorFlow's a + t × (b - a), the error follows `a` however small its weight is.
    if (!filter.cubic && squeeze == 1) {
      tap.error += 1.5 * ArithmeticOf(dtype).epsilon * std::fabs(1 - tap.weight);
    }
  }
  return window;
}

// A weighted average over the axes so far. Implementations take the axes in any order, or multiply
// the weights out, so this keeps only what is the same for all of them, and the bound comes last.
struct Average {
  double value = 0;
  // With exact weights and arithmetic, over the legal values of the pixels.
  double lo = 0;
  double hi = 0;
  double magnitude = 0;     // Σ|weight × pixel|
  double weight_error = 0;  // What the errors of the weights add.
  double grain = INFINITY;  // A power of two that divides every term, or 0.
  // The range of the pixels that have weight, and the largest of all that may be read.
  double least = INFINITY;
  double greatest = -INFINITY;
  double nearby = 0;
  double gain = 1;   // Σ|weight|
  double terms = 1;  // How many pixels have weight.
  int axes = 0;      // Along how many axes they lie.
  bool only_nan = false;
};

Average Pixel(const Bounded& x, int64_t i) {
  Average pixel;
  if (IsFloat(x.dtype())) {
    const Real real = Settled(x.Get<Real>(i));
    if (real.only_nan()) return {.value = NAN, .nearby = INFINITY, .only_nan = true};
    pixel = {.value = real.value, .lo = real.lo, .hi = real.hi, .grain = real.grain};
    if (real.nan) pixel.nearby = INFINITY;
  } else {
    const Integer integer = x.Get<Integer>(i);
    pixel = {.value = static_cast<double>(integer.value),
             .lo = static_cast<double>(integer.lo),
             .hi = static_cast<double>(integer.hi)};
    pixel.grain = integer.point() ? Grain(pixel.value) : 1;
  }
  pixel.least = pixel.lo;
  pixel.greatest = pixel.hi;
  pixel.magnitude = std::max(-pixel.lo, pixel.hi);
  pixel.nearby = std::max(pixel.nearby, pixel.magnitude);
  return pixel;
}

Average Blend(const Window& window, const std::vector<Average>& from, const Pass& pass, int64_t i) {
  Average sum{.gain = 0, .terms = 0};
  for (const Tap& tap : window.taps) {
    const Average& x = from[pass.Source(i, tap.index)];
    sum.nearby = std::max(sum.nearby, x.nearby);
    if (tap.weight == 0 && tap.error == 0) continue;
    const double size = std::fabs(tap.weight);
    sum.weight_error += (size + tap.error) * x.weight_error + tap.error * x.magnitude;
    sum.least = std::min(sum.least, x.least);
    sum.greatest = std::max(sum.greatest, x.greatest);
    sum.only_nan |= x.only_nan && size > tap.error;
    if (tap.weight == 0) continue;
    sum.value += tap.weight * x.value;
    sum.lo += tap.weight * (tap.weight > 0 ? x.lo : x.hi);
    sum.hi += tap.weight * (tap.weight > 0 ? x.hi : x.lo);
    sum.magnitude += size * x.magnitude;
    sum.grain = std::min(sum.grain, x.grain);
    sum.gain += size * x.gain;
    sum.terms += x.terms;
    sum.axes = x.axes + (tap.weight == 1 ? 0 : 1);
  }
  sum.grain = window.grain == 0 ? 0 : sum.grain * window.grain;
  if (!window.defined) sum.weight_error = INFINITY;
  return sum;
}

// A bound on every partial result, with room for the differences in a + t × (b - a).
double Reach(const Average& sum, double pixel) { return std::ldexp(pixel * sum.gain, sum.axes); }
double Peak(const Average& sum) { return std::max({-sum.least, sum.greatest, 0.0}); }

double RoundingError(const Average& sum, const FloatFormat& format) {
  // At an edge, ONNX Runtime adds up to eight equal shares of one pixel.
  constexpr double kShares = 8;
  const double grain = sum.grain / kShares;
  const bool exact = grain >= format.min_normal && Reach(sum, Peak(sum)) * format.epsilon < grain;
  if (exact || Peak(sum) == 0) return 0;
  // In float64 the reference's own error is as large as the implementation's.
  const double unit = format.epsilon * (format.dtype == DType::kFloat64 ? 1.01 : 0.505);
  const double roundings = sum.terms + 2 * sum.axes + 2;
  return sum.weight_error + roundings * (unit * sum.magnitude + format.min_normal);
}

Real RealResult(const Average& sum, DType dtype) {
  const FloatFormat& format = FormatOf(dtype);
  if (sum.only_nan && !std::isinf(sum.weight_error)) return Real::Element(dtype, NAN);
  const double error = RoundingError(sum, format);
  if (!std::isfinite(sum.weight_error) || !(Reach(sum, Peak(sum)) + error <= format.max)) {
    return Real::Anything(dtype, sum.value);
  }
  // A neighbour of weight zero gives NaN if it is not finite, or if its difference overflows.
  const bool nan = Reach(sum, 2 * sum.nearby) > format.max;
  return Real::Between(dtype, sum.value, sum.lo - error, sum.hi + error, nan);
}

Integer IntegerResult(const Average& sum, DType dtype) {
  double error =
      std::isfinite(sum.weight_error) ? RoundingError(sum, ArithmeticOf(dtype)) : sum.weight_error;
  if (sum.axes > 1) {
    // Pillow stores the result of each axis in the type: rounded, and clipped if it overshoots.
    if (sum.grain < 1) error += (sum.axes - 1) * sum.gain;
    const double overshoot = (sum.gain - 1) / 2 * (sum.greatest - sum.least);
    if (sum.least - overshoot < static_cast<double>(MinValue(dtype)) ||
        sum.greatest + overshoot > static_cast<double>(MaxValue(dtype))) {
      error += overshoot * sum.gain;
    }
  }
  return RoundedEitherWay(dtype, sum.value, sum.lo - error, sum.hi + error);
}

}  // namespace

absl::StatusOr<Bounded> PickPixels(const Call& call, const Bounded& x,
                                   const std::vector<std::vector<PixelChoice>>& choices) {
  Dims target;
  for (const std::vector<PixelChoice>& axis : choices) target.push_back(std::ssize(axis));
  Bounded from = x;
  for (const Pass& pass : Passes(x.dims(), target)) {
    double reads = 0;
    bool moves = pass.in != target[pass.axis];
    for (int64_t position = 0; const PixelChoice& choice : choices[pass.axis]) {
      reads += choice.last - choice.first + 1;
      moves |= choice.first != position || choice.last != position;
      ++position;
    }
    if (!moves) continue;
    ABSL_RETURN_IF_ERROR(call.CheckWork(reads / target[pass.axis] * ElementCount(pass.dims)));
    Bounded to(Tensor(x.dtype(), pass.dims));
    for (int64_t i = 0; i < to.size(); ++i) {
      const PixelChoice& choice = choices[pass.axis][pass.Position(i)];
      to.Copy(i, from, pass.Source(i, choice.index));
      for (int64_t k = choice.first; k <= choice.last; ++k) {
        if (k != choice.index) to.Allow(i, from, pass.Source(i, k));
      }
    }
    from = std::move(to);
  }
  return from;
}

absl::Status Interpolate(const Call& call, const Bounded& x, const std::vector<ResizeAxis>& axes,
                         const std::vector<std::vector<SourceCoordinate>>& sources,
                         const ResizeFilter& filter, Bounded& y) {
  const std::vector<Pass> passes = Passes(x.dims(), y.dims());
  double work = 0;
  for (const Pass& pass : passes) {
    const SourceCoordinate worst =
        std::ranges::max(sources[pass.axis], {}, &SourceCoordinate::error);
    work += (2 * Radius(filter, axes[pass.axis], worst) + 1) * ElementCount(pass.dims);
  }
  ABSL_RETURN_IF_ERROR(call.CheckWork(work));

  std::vector<Average> from(x.size());
  for (int64_t i = 0; i < x.size(); ++i) from[i] = Pixel(x, i);
  for (const Pass& pass : passes) {
    std::vector<Average> to(ElementCount(pass.dims));
    const int64_t block = pass.dims[pass.axis] * pass.inner;
    for (int64_t position = 0; const SourceCoordinate& source : sources[pass.axis]) {
      const Window window = WindowAt(filter, axes[pass.axis], source, x.dtype());
      for (int64_t row = position++ * pass.inner; row < std::ssize(to); row += block) {
        for (int64_t i = row; i < row + pass.inner; ++i) to[i] = Blend(window, from, pass, i);
      }
    }
    from = std::move(to);
  }
  for (int64_t i = 0; i < y.size(); ++i) {
    if (IsFloat(y.dtype())) {
      y.Set(i, RealResult(from[i], y.dtype()));
    } else {
      y.Set(i, IntegerResult(from[i], y.dtype()));
    }
  }
  return absl::OkStatus();
}

Integer RoundedEitherWay(DType dtype, double value, double lo, double hi) {
  if (!(std::fabs(lo) < 0x1p65 && std::fabs(hi) < 0x1p65)) return Integer::Anything(dtype);
  const Int128 nearest =
      std::clamp(static_cast<Int128>(std::round(value)), MinValue(dtype), MaxValue(dtype));
  // Less than one past the type's range, truncation and clipping both give its end.
  const auto end = [&](double x, double rounded) {
    const auto truncated = static_cast<Int128>(x);
    const bool fits = MinValue(dtype) <= truncated && truncated <= MaxValue(dtype);
    const auto whole = static_cast<Int128>(rounded);
    return fits ? std::clamp(whole, MinValue(dtype), MaxValue(dtype)) : whole;
  };
  return Integer::Between(dtype, nearest, end(lo, std::floor(lo)), end(hi, std::ceil(hi)));
}

}  // namespace opdiff
