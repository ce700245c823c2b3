// Folds a row into one value, for the reduction and softmax kernels. Included once per target.
#if defined(OPDIFF_KERNELS_FOLD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDIFF_KERNELS_FOLD_INL_H_
#undef OPDIFF_KERNELS_FOLD_INL_H_
#else
#define OPDIFF_KERNELS_FOLD_INL_H_
#endif

#include <algorithm>
#include <limits>

#include "absl/types/span.h"
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

// Combines `map` of every element. `identity` is the result for an empty row.
template <typename T, typename Map, typename Combine>
T Fold(absl::Span<const T> row, T identity, Map map, Combine combine) {
  const hn::ScalableTag<T> d;
  const Vector<T> neutral = hn::Set(d, identity);
  Vector<T> partial = neutral;
  for (size_t i = 0; i < row.size(); i += hn::Lanes(d)) {
    const size_t count = std::min(row.size() - i, hn::Lanes(d));
    const Vector<T> mapped = map(hn::LoadN(d, row.data() + i, count));
    partial = combine(partial, hn::IfThenElse(hn::FirstN(d, count), mapped, neutral));
  }
  T lanes[hn::MaxLanes(d)];
  hn::StoreU(partial, d, lanes);
  Vector<T> total = neutral;
  for (size_t i = 0; i < std::min(row.size(), hn::Lanes(d)); ++i) {
    total = combine(total, hn::Set(d, lanes[i]));
  }
  return hn::GetLane(total);
}

// Integers wrap.
template <typename T, typename Map>
T FoldSum(absl::Span<const T> row, Map map) {
  return Fold(row, T{0}, map, [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Add(a, b); });
}

// The largest or smallest element, or NaN if there is one.
template <bool kMax, typename T>
T FoldExtreme(absl::Span<const T> row) {
  using Limits = std::numeric_limits<T>;
  const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  return Fold(
      row, kMax ? bottom : top, [](Vector<T> x) HWY_ATTR { return x; },
      [](Vector<T> a, Vector<T> b) HWY_ATTR {
        const auto wins = kMax ? hn::Gt(a, b) : hn::Lt(a, b);
        return hn::IfThenElse(hn::Or(wins, hn::Not(hn::Eq(a, a))), a, b);
      });
}

// exp(x - top) for x up to `top`, within 1 ULP of the rounded difference's. NaN propagates.
template <typename T>
Vector<T> ExpBelow(Vector<T> x, T top) {
  const hn::ScalableTag<T> d;
  const Vector<T> exponent = hn::Sub(x, hn::Set(d, top));
  // Highway's Exp takes finite arguments only. Below this one, the result rounds to zero.
  const Vector<T> least = hn::Set(d, T{sizeof(T) == 4 ? -104 : -746});
  const auto inside = hn::And(hn::Gt(exponent, least), hn::Le(exponent, hn::Zero(d)));
  const Vector<T> power = hn::Exp(d, hn::IfThenElseZero(inside, exponent));
  return hn::IfThenElse(inside, power, hn::IfThenElseZero(hn::IsNaN(exponent), exponent));
}

template <typename T>
T SumExpBelow(absl::Span<const T> row, T top) {
  return FoldSum(row, [top](Vector<T> x) HWY_ATTR { return ExpBelow(x, top); });
}

}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
