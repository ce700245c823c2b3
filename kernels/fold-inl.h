// Folds a row into one value. Included once for each SIMD target.
#if defined(OPDIFF_KERNELS_FOLD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDIFF_KERNELS_FOLD_INL_H_
#undef OPDIFF_KERNELS_FOLD_INL_H_
#else
#define OPDIFF_KERNELS_FOLD_INL_H_
#endif

#include <algorithm>
#include <limits>

#include "absl/types/span.h"
#include "hwy/highway.h"
#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {

// Combines `map` of every element. `identity` is the result for an empty row.
template <typename T, typename Map, typename Combine>
HWY_INLINE T Fold(absl::Span<const T> row, T identity, Map map, Combine combine) {
  const hn::ScalableTag<T> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const Vector<T> neutral = hn::Set(d, identity);
  const auto at = [&](size_t i) HWY_ATTR { return map(hn::LoadU(d, row.data() + i)); };
  // Four chains, so that none waits for its own last step.
  Vector<T> first = neutral;
  Vector<T> second = neutral;
  Vector<T> third = neutral;
  Vector<T> fourth = neutral;
  size_t i = 0;
  for (; i + 4 * kLanes <= row.size(); i += 4 * kLanes) {
    first = combine(first, at(i));
    second = combine(second, at(i + kLanes));
    third = combine(third, at(i + 2 * kLanes));
    fourth = combine(fourth, at(i + 3 * kLanes));
  }
  Vector<T> total = combine(combine(first, second), combine(third, fourth));
  for (; i < row.size(); i += kLanes) {
    const FirstLanes lanes{std::min(row.size() - i, kLanes)};
    const Vector<T> mapped = map(lanes.Load(d, row.data() + i));
    total = combine(total, hn::IfThenElse(hn::FirstN(d, lanes.count), mapped, neutral));
  }
  const hn::RebindToSigned<decltype(d)> whole;
  HWY_UNROLL(4)
  for (int by = kLanes / 2; by > 0; by /= 2) {
    const auto partners = hn::IndicesFromVec(d, hn::Xor(hn::Iota(whole, 0), hn::Set(whole, by)));
    total = combine(total, hn::TableLookupLanes(total, partners));
  }
  return hn::GetLane(total);
}

struct Plus {
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Add(a, b);
  }
};

// With a NaN it gives either operand.
template <bool kMax>
struct Extreme {
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    return kMax ? hn::Max(a, b) : hn::Min(a, b);
  }

  template <typename T>
  static constexpr T Identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) return kMax ? -Limits::infinity() : Limits::infinity();
    return kMax ? Limits::min() : Limits::max();
  }
};

// Integers wrap.
template <typename T>
T Sum(absl::Span<const T> row) {
  return Fold(row, T{0}, [](Vector<T> x) HWY_ATTR { return x; }, Plus());
}

template <typename T>
T SumSquaresAbout(absl::Span<const T> row, T centre) {
  const auto square = [centre](Vector<T> x) HWY_ATTR {
    const Vector<T> deviation = hn::Sub(x, hn::Set(hn::ScalableTag<T>(), centre));
    return hn::Mul(deviation, deviation);
  };
  return Fold(row, T{0}, square, Plus());
}

// The largest or smallest element, or NaN if there is one.
template <bool kMax, typename T>
T FoldExtreme(absl::Span<const T> row) {
  const hn::ScalableTag<T> d;
  auto nan = hn::MaskFalse(d);
  const auto watch = [&](Vector<T> x) HWY_ATTR {
    if constexpr (hwy::IsFloat<T>()) nan = hn::Or(nan, hn::IsNaN(x));
    return x;
  };
  const T extreme = Fold(row, Extreme<kMax>::template Identity<T>(), watch, Extreme<kMax>());
  return hn::AllFalse(d, nan) ? extreme : std::numeric_limits<T>::quiet_NaN();
}

template <typename T>
T SumExpBelow(absl::Span<const T> row, T top) {
  return Fold(row, T{0}, [top](Vector<T> x) HWY_ATTR { return ExpBelow(x, top); }, Plus());
}

}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
