#include "kernels/cast.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/storage.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cast.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename From, typename To>
bool ConvertVectors(const void* in, void* out, size_t count) {
  const hn::ScalableTag<std::conditional_t<(sizeof(From) > sizeof(To)), From, To>> d;
  const hn::Rebind<From, decltype(d)> from;
  const hn::Rebind<To, decltype(d)> to;
  ForEachVector(d, count, [=](size_t i, auto lanes) HWY_ATTR {
    const auto x = lanes.Load(from, static_cast<const From*>(in) + i);
    To* y = static_cast<To*>(out) + i;
    if constexpr (sizeof(From) < sizeof(To)) {
      lanes.Store(hn::PromoteTo(to, x), to, y);
    } else if constexpr (sizeof(From) > sizeof(To)) {
      lanes.Store(hn::DemoteTo(to, x), to, y);
    } else {
      lanes.Store(hn::ConvertTo(to, x), to, y);
    }
  });
  return true;
}

// The common pairs have vector code. False for the others.
bool CastVectors(DType from, const void* in, DType to, void* out, size_t count) {
  using enum DType;
  if (from == kFloat32 && to == kFloat64) return ConvertVectors<float, double>(in, out, count);
  // The portable target would saturate at the largest float, and not overflow to infinity.
  if (from == kFloat64 && to == kFloat32 && HWY_TARGET != HWY_EMU128) {
    return ConvertVectors<double, float>(in, out, count);
  }
  if (from == kFloat32 && to == kInt32) return ConvertVectors<float, int32_t>(in, out, count);
  if (from == kUint8 && to == kInt16) return ConvertVectors<uint8_t, int16_t>(in, out, count);
  if (from == kInt8 && to == kInt16) return ConvertVectors<int8_t, int16_t>(in, out, count);
  if (from == kInt32 && to == kFloat32) return ConvertVectors<int32_t, float>(in, out, count);
  return from == kInt32 && to == kInt64 && ConvertVectors<int32_t, int64_t>(in, out, count);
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
void ConvertScalars(const From* from, To* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    From x = from[i];
    if constexpr (!std::is_integral_v<From> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      // C++ leaves the conversion undefined out of range. Both ends are exact in a float.
      using Limits = std::numeric_limits<To>;
      constexpr From kEnd = 2 * static_cast<From>((Limits::max() >> 1) + 1);
      if (!(x >= static_cast<From>(Limits::min()) && x < kEnd)) x = x < 0 ? Limits::min() : 0;
    }
    to[i] = static_cast<To>(x);
  }
}

void CastScalars(DType from, const void* in, DType to, void* out, size_t count) {
  VisitStorage(from, [&]<typename From>() {
    VisitStorage(to, [&]<typename To>() {
      if constexpr (!kIsHalf<From> && !kIsHalf<To>) {
        ConvertScalars(static_cast<const From*>(in), static_cast<To*>(out), count);
      }
    });
  });
}

}  // namespace

void CastElements(DType from, const std::byte* in, DType to, std::byte* out, size_t count) {
  if (IsHalf(from) && to == DType::kFloat32) {
    WidenElements(from, in, reinterpret_cast<float*>(out), count);
  } else if (from == DType::kFloat32 && IsHalf(to)) {
    NarrowElements(reinterpret_cast<const float*>(in), to, out, count);
  } else if (IsHalf(from) || IsHalf(to)) {
    float floats[1024];
    auto* via = reinterpret_cast<std::byte*>(floats);
    const size_t step = Tuned(std::size(floats), 5);
    for (size_t i = 0; i < count; i += step) {
      CastElements(from, in + i * SizeOf(from), DType::kFloat32, via, std::min(step, count - i));
      CastElements(DType::kFloat32, via, to, out + i * SizeOf(to), std::min(step, count - i));
    }
  } else if (!OPDIFF_DISPATCH(CastVectors)(from, in, to, out, count)) {
    CastScalars(from, in, to, out, count);
  }
}

Tensor Cast(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  Tensor y = Tensor::Unwritten({to, x.dims()});
  std::byte* out = y.MutableElements<std::byte>().data();
  ParallelFor(x.size(), 1, [&](int64_t begin, int64_t end) {
    CastElements(x.dtype(), &x.Elements<std::byte>()[begin * SizeOf(x.dtype())], to,
                 out + begin * SizeOf(to), end - begin);
  });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
