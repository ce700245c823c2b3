#include "kernels/grid_sample.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "core/limits.h"
#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/grid_sample.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// Samples a vector of locations. Their taps are worked out once, and serve every channel.
template <typename T>
class Sampler {
 public:
  using V = Vector<T>;

  Sampler(const GridSampling& how, const Dims& image)
      : how_(how), image_(image), axes_(std::ssize(image) - 2) {}

  void Aim(const T* locations, size_t count) {
    int64_t stride = 1;
    for (int64_t axis = 0; axis < axes_; ++axis) {
      T column[hn::MaxLanes(kTag)] = {};
      for (size_t i = 0; i < count; ++i) column[i] = locations[i * axes_ + axis];
      const int64_t length = image_[image_.size() - 1 - axis];
      AimAlong(taps_[axis], hn::LoadU(kTag, column), length, stride);
      stride *= length;
    }
  }

  V Read(const T* plane) const { return ReadFrom(plane, axes_ - 1, hn::Zero(kTag)); }

 private:
  static constexpr hn::ScalableTag<T> kTag{};

  // A float holds every offset in a tensor. That of a pixel outside the image is -infinity.
  struct Tap {
    V offset;
    V weight;
  };

  static V All(double value) { return hn::Set(kTag, static_cast<T>(value)); }

  // Keys's cubic with a = -3/4, for the pixels at a distance of t and of 1 + t.
  static V Inner(V t) {
    return hn::MulAdd(hn::Mul(hn::MulSub(All(1.25), t, All(2.25)), t), t, All(1));
  }
  static V Outer(V t) {
    const V rest = hn::Sub(All(1), t);
    return hn::Mul(hn::Mul(All(-0.75), t), hn::Mul(rest, rest));
  }

  void AimAlong(Tap* taps, V normalised, int64_t length, int64_t stride) const {
    const double centre = static_cast<double>(length - 1) / 2;
    const V x =
        hn::MulAdd(normalised, All(how_.align_corners ? centre : centre + 0.5), All(centre));
    const V below = hn::Floor(x);
    const V t = hn::Sub(x, below);
    const V rest = hn::Sub(All(1), t);
    const V linear[] = {rest, t};
    const V cubic[] = {Outer(t), Inner(t), Inner(rest), Outer(rest)};
    for (int k = 0; k < how_.taps; ++k) {
      const int from_below = k + 1 - how_.taps / 2;
      const V index = Pad(how_.taps == 1 ? hn::Round(x) : hn::Add(below, All(from_below)), length);
      // This also keeps a location that is not finite from any read.
      const auto inside = hn::And(hn::Ge(index, All(0)), hn::Le(index, All(length - 1)));
      taps[k] = {hn::IfThenElse(inside, hn::Mul(index, All(stride)), All(-INFINITY)),
                 how_.taps == 4 ? cubic[k] : linear[k]};
    }
  }

  V Pad(V index, int64_t length) const {
    if (how_.padding == GridSampling::Padding::kZeros) return index;
    if (how_.padding == GridSampling::Padding::kBorder || length == 1) {
      return hn::Clamp(index, All(0), All(length - 1));
    }
    // A triangle wave: the distance from the nearest image of the first mirror.
    const double mirror = how_.align_corners ? 0 : -0.5;
    const V period = All(2 * (length - 1 - 2 * mirror));
    const V past = hn::Sub(index, All(mirror));
    const V rest = hn::NegMulAdd(hn::Round(hn::Div(past, period)), period, past);
    return hn::Add(hn::Abs(rest), All(mirror));
  }

  V ReadFrom(const T* plane, int64_t axis, V offset) const {
    if (axis < 0) {
      const auto inside = hn::Ge(offset, All(0));
      const auto index =
          hn::ConvertTo(hn::RebindToSigned<decltype(kTag)>(), hn::IfThenElseZero(inside, offset));
      return hn::IfThenElseZero(inside, hn::GatherIndex(kTag, plane, index));
    }
    const auto read = [&](int k) HWY_ATTR {
      return ReadFrom(plane, axis - 1, hn::Add(offset, taps_[axis][k].offset));
    };
    if (how_.taps == 1) return read(0);
    V sum = hn::Zero(kTag);
    for (int k = 0; k < how_.taps; ++k) sum = hn::MulAdd(taps_[axis][k].weight, read(k), sum);
    return sum;
  }

  const GridSampling& how_;
  const Dims& image_;
  const int64_t axes_;
  // Innermost axis first.
  Tap taps_[kMaxRank][4];
};

// Computes every channel at the locations from `begin` to `end`, counted through the batch.
template <typename T>
void SampleAs(const GridSampling& how, const Tensor& x, const Tensor& grid, int64_t begin,
              int64_t end, std::byte* y) {
  const hn::ScalableTag<T> d;
  const int64_t axes = x.rank() - 2;
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.size() / (x.dim(0) * channels);
  const int64_t locations = grid.size() / (x.dim(0) * axes);
  Sampler<T> sampler(how, x.dims());
  for (int64_t at = begin; at < end;) {
    const int64_t n = at / locations;
    const int64_t count = std::min<int64_t>(std::min(end, (n + 1) * locations) - at, hn::Lanes(d));
    sampler.Aim(&grid.Elements<T>()[at * axes], count);
    for (int64_t plane = n * channels; plane < (n + 1) * channels; ++plane) {
      hn::StoreN(sampler.Read(&x.Elements<T>()[plane * pixels]), d,
                 reinterpret_cast<T*>(y) + plane * locations + at % locations, count);
    }
    at += count;
  }
}

void SampleRange(const GridSampling& how, const Tensor& x, const Tensor& grid, int64_t begin,
                 int64_t end, std::byte* y) {
  (x.dtype() == DType::kFloat32 ? SampleAs<float> : SampleAs<double>)(how, x, grid, begin, end, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(SampleRange);

void GridSample(const GridSampling& how, const Tensor& x, const Tensor& grid, Tensor& y) {
  const int axes = x.rank() - 2;
  const auto reads = static_cast<int64_t>(std::pow(how.taps, axes));
  std::byte* out = y.MutableElements<std::byte>().data();
  ParallelFor(grid.size() / axes, x.dim(1) * reads, [&](int64_t begin, int64_t end) {
    OPDIFF_DISPATCH(SampleRange)(how, x, grid, begin, end, out);
  });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
