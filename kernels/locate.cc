#include "kernels/locate.h"

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/locate.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

void LocateVectors(absl::Span<const int64_t> indices, int64_t start, int64_t step, int64_t length,
                   int64_t stride, int32_t* positions) {
  const hn::ScalableTag<uint64_t> wide;
  const hn::Rebind<int32_t, decltype(wide)> d;
  const auto all = [&](int64_t value) HWY_ATTR { return hn::Set(d, static_cast<int32_t>(value)); };
  const auto steps = hn::Mul(hn::Iota(d, 0), all(step));
  ForEachVector(wide, indices.size(), [&](size_t j, auto lanes) HWY_ATTR {
    const auto given = lanes.Load(wide, reinterpret_cast<const uint64_t*>(&indices[j]));
    const auto index = hn::BitCast(d, hn::TruncateTo(hn::RebindToUnsigned<decltype(d)>(), given));
    const auto from_front = hn::Add(index, hn::IfNegativeThenElseZero(index, all(length)));
    lanes.Store(hn::MulAdd(from_front, all(stride),
                           hn::Add(steps, all(start + static_cast<int64_t>(j) * step))),
                d, positions + j);
  });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(LocateVectors);

void Locate(absl::Span<const int64_t> indices, int64_t start, int64_t step, int64_t length,
            int64_t stride, int32_t* positions) {
  OPDIFF_DISPATCH(LocateVectors)(indices, start, step, length, stride, positions);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
