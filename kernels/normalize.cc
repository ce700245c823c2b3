#include "kernels/normalize.h"

#include <array>
#include <cmath>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalize.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void SoftmaxAs(const Tensor& rows, bool logarithm, Tensor& y) {
  const hn::ScalableTag<T> d;
  const size_t length = rows.dim(1);
  const absl::Span<T> out = y.MutableElements<T>();
  for (size_t start = 0; start < out.size(); start += length) {
    const absl::Span<const T> row = rows.Elements<T>().subspan(start, length);
    const T top = FoldExtreme<true>(row);
    const T total = SumExpBelow(row, top);
    const Vector<T> factor = hn::Set(d, logarithm ? std::log(total) : 1 / total);
    for (size_t i = 0; i < length; i += hn::Lanes(d)) {
      const Vector<T> x = hn::LoadN(d, row.data() + i, length - i);
      const Vector<T> result = logarithm ? hn::Sub(hn::Sub(x, hn::Set(d, top)), factor)
                                         : hn::Mul(ExpBelow(x, top), factor);
      hn::StoreN(result, d, out.data() + start + i, length - i);
    }
  }
}

void SoftmaxRows(const Tensor& rows, bool logarithm, Tensor& y) {
  if (rows.dtype() == DType::kFloat32) return SoftmaxAs<float>(rows, logarithm, y);
  SoftmaxAs<double>(rows, logarithm, y);
}

// The mean, the inverse deviation, the scale and the bias.
using Parameters = std::array<Tensor, 4>;

// Whether a parameter has its own element for each position along an axis of `x`.
bool Varies(const Tensor& parameter, const Tensor& x, int axis) {
  const int own = axis - (x.rank() - parameter.rank());
  return own >= 0 && parameter.dim(own) != 1;
}

// The trailing axes of `x` over which each parameter is either one value or contiguous.
struct Run {
  Run(const Tensor& x, const Parameters& parameters) : first_axis(x.rank()) {
    for (; first_axis > 0; --first_axis) {
      const int axis = first_axis - 1;
      if (x.dim(axis) == 1) continue;
      std::array<bool, 4> here;
      for (size_t p = 0; p < here.size(); ++p) here[p] = Varies(parameters[p], x, axis);
      if (length > 1 && here != varies) break;
      varies = here;
      length *= x.dim(axis);
    }
  }

  int first_axis;
  size_t length = 1;
  std::array<bool, 4> varies = {};
};

template <typename T>
void NormalizeAs(const Tensor& x, const Parameters& parameters, Tensor& y) {
  const hn::ScalableTag<T> d;
  const Run run(x, parameters);
  const T* in = x.Elements<T>().data();
  const absl::Span<T> out = y.MutableElements<T>();
  for (size_t start = 0; start < out.size(); start += run.length) {
    std::array<const T*, 4> from;
    for (size_t p = 0; p < from.size(); ++p) {
      from[p] = parameters[p].Elements<T>().data();
      size_t rest = start / run.length;
      size_t stride = run.varies[p] ? run.length : 1;
      for (int axis = run.first_axis; axis-- > 0; rest /= x.dim(axis)) {
        if (!Varies(parameters[p], x, axis)) continue;
        from[p] += rest % x.dim(axis) * stride;
        stride *= x.dim(axis);
      }
    }
    for (size_t i = 0; i < run.length; i += hn::Lanes(d)) {
      const size_t count = run.length - i;
      const auto load = [&](size_t p) HWY_ATTR {
        return run.varies[p] ? hn::LoadN(d, from[p] + i, count) : hn::Set(d, *from[p]);
      };
      const Vector<T> centred = hn::Sub(hn::LoadN(d, in + start + i, count), load(0));
      hn::StoreN(hn::MulAdd(hn::Mul(centred, load(1)), load(2), load(3)), d, out.data() + start + i,
                 count);
    }
  }
}

void NormalizeRuns(const Tensor& x, const Parameters& parameters, Tensor& y) {
  if (x.dtype() == DType::kFloat32) return NormalizeAs<float>(x, parameters, y);
  NormalizeAs<double>(x, parameters, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(SoftmaxRows);
HWY_EXPORT(NormalizeRuns);

Tensor Softmax(const Tensor& rows, bool logarithm) {
  Tensor y(rows.type());
  OPDIFF_DISPATCH(SoftmaxRows)(rows, logarithm, y);
  return y;
}

Tensor InverseDeviation(const Tensor& variance, float epsilon) {
  Tensor inverse(variance.type());
  for (int64_t i = 0; i < inverse.size(); ++i) {
    inverse.SetFloat(i, 1 / std::sqrt(variance.Float(i) + epsilon));
  }
  return inverse;
}

Tensor Normalize(const Tensor& x, const Tensor& mean, const Tensor& inverse, const Tensor& scale,
                 const Tensor& bias) {
  Tensor y(x.type());
  if (x.size() > 0) OPDIFF_DISPATCH(NormalizeRuns)(x, {mean, inverse, scale, bias}, y);
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
