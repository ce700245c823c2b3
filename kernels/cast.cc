#include "kernels/cast.h"

#include <limits>
#include <type_traits>

#include "kernels/blocks.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cast.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename From, typename To>
void ConvertVectors(const Block& block) {
  const hn::CappedTag<std::conditional_t<(sizeof(From) > sizeof(To)), From, To>, kBlockMultiple> d;
  const hn::Rebind<From, decltype(d)> from;
  const hn::Rebind<To, decltype(d)> to;
  for (size_t i = 0; i < block.count; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(from, block.in<From>(0) + i);
    if constexpr (sizeof(From) < sizeof(To)) {
      hn::StoreU(hn::PromoteTo(to, x), to, block.out<To>() + i);
    } else if constexpr (sizeof(From) > sizeof(To)) {
      hn::StoreU(hn::DemoteTo(to, x), to, block.out<To>() + i);
    } else {
      hn::StoreU(hn::ConvertTo(to, x), to, block.out<To>() + i);
    }
  }
}

// The common pairs have vector code. False for the others.
bool CastVectors(DType from, DType to, const Block& block) {
  using enum DType;
  if (from == kFloat32 && to == kFloat64) {
    ConvertVectors<float, double>(block);
  } else if (from == kFloat64 && to == kFloat32 && HWY_TARGET != HWY_EMU128) {
    // The portable target would saturate at the largest float, and not overflow to infinity.
    ConvertVectors<double, float>(block);
  } else if (from == kFloat32 && to == kInt32) {
    ConvertVectors<float, int32_t>(block);
  } else if (from == kInt32 && to == kFloat32) {
    ConvertVectors<int32_t, float>(block);
  } else if (from == kInt32 && to == kInt64) {
    ConvertVectors<int32_t, int64_t>(block);
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(CastVectors);

template <typename T>
constexpr bool kIsHalf = sizeof(T) == 2 && !std::is_integral_v<T>;

template <typename From, typename To>
void ConvertScalars(const Block& block) {
  const From* from = block.in<From>(0);
  To* to = block.out<To>();
  for (size_t i = 0, count = block.count; i < count; ++i) {
    From x = from[i];
    if constexpr (!std::is_integral_v<From> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      // C++ leaves the conversion undefined out of range. Both ends are exact in a float.
      using Limits = std::numeric_limits<To>;
      constexpr From kEnd = 2 * static_cast<From>(Limits::max() / 2 + 1);
      if (!(x >= static_cast<From>(Limits::min()) && x < kEnd)) x = x < 0 ? Limits::min() : 0;
    }
    to[i] = static_cast<To>(x);
  }
}

void CastScalars(DType from, DType to, const Block& block) {
  VisitStorage(from, [&]<typename From>() {
    VisitStorage(to, [&]<typename To>() {
      if constexpr (!kIsHalf<From> && !kIsHalf<To>) ConvertScalars<From, To>(block);
    });
  });
}

}  // namespace

Tensor Cast(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  const Tensor wide = Widen(x);
  const DType via = IsFloat(to) && SizeOf(to) == 2 ? DType::kFloat32 : to;
  if (wide.dtype() == via) return Narrow(wide, to);
  Tensor y(via, x.dims());
  ForEachBlock({wide}, y, [&](const Block& block) {
    if (!OPDIFF_DISPATCH(CastVectors)(wide.dtype(), via, block)) {
      CastScalars(wide.dtype(), via, block);
    }
  });
  return Narrow(y, to);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
