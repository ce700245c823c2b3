#include "kernels/candidates.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/candidates.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kKey;
constexpr size_t kLanes = hn::MaxLanes(kKey);

// Integers in the order of the floats, or with a `flip` of -1 in the opposite order.
HWY_INLINE Vector<int32_t> Keys(const float* from, Vector<int32_t> flip) {
  const Vector<int32_t> bits = hn::BitCast(kKey, hn::LoadU(hn::ScalableTag<float>(), from));
  const Vector<int32_t> magnitude = hn::And(bits, hn::Set(kKey, INT32_MAX));
  // The negative floats from zero to infinity.
  const auto negative = hn::Le(bits, hn::Set(kKey, static_cast<int32_t>(0xff800000)));
  return hn::Xor(hn::IfThenElse(negative, hn::Neg(magnitude), magnitude), flip);
}

// Each lane keeps its own best. The k-th best of those is no better than that of the row.
bool Find(absl::Span<const float> row, int64_t k, bool largest, std::vector<int64_t>& found) {
  constexpr size_t kKept = 32;
  if (k > kKept / 2 || row.size() < kKept) return false;
  const Vector<int32_t> flip = hn::Set(kKey, largest ? 0 : -1);
  Vector<int32_t> best[kKept / kLanes];
  for (size_t v = 0; v < kKept / kLanes; ++v) best[v] = Keys(&row[v * kLanes], flip);
  for (size_t i = kKept; i + kKept <= row.size(); i += kKept) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < kKept / kLanes; ++v)
      best[v] = hn::Max(best[v], Keys(&row[i + v * kLanes], flip));
  }
  int32_t kept[kKept];
  for (size_t v = 0; v < kKept / kLanes; ++v) hn::StoreU(best[v], kKey, kept + v * kLanes);
  int32_t bar = INT32_MIN;
  for (const int32_t key : kept) {
    size_t as_good = 0;
    for (const Vector<int32_t>& some : best)
      as_good += hn::CountTrue(kKey, hn::Ge(some, hn::Set(kKey, key)));
    bar = std::max(bar, as_good >= k ? key : INT32_MIN);
  }
  size_t i = 0;
  for (; i + kKept <= row.size(); i += kKept) {
    uint64_t lanes = 0;
    HWY_UNROLL(8)
    for (size_t v = 0; v < kKept; v += kLanes)
      lanes |= hn::BitsFromMask(kKey, hn::Ge(Keys(&row[i + v], flip), hn::Set(kKey, bar))) << v;
    for (; lanes != 0; lanes &= lanes - 1)
      found.push_back(static_cast<int64_t>(i) + std::countr_zero(lanes));
  }
  for (; i < row.size(); ++i) found.push_back(static_cast<int64_t>(i));
  return true;
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(Find);

bool FindCandidates(absl::Span<const float> row, int64_t k, bool largest,
                    std::vector<int64_t>& found) {
  return OPDIFF_DISPATCH(Find)(row, k, largest, found);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
