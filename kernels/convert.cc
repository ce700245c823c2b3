#include "kernels/convert.h"

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convert.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Half>
void WidenFrom(const Half* from, float* to, size_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<Half, decltype(d)> half;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreN(hn::PromoteTo(d, hn::LoadN(half, from + i, count - i)), d, to + i, count - i);
  }
}

template <typename Half>
void NarrowTo(const float* from, Half* to, size_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<Half, decltype(d)> half;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreN(hn::DemoteTo(half, hn::LoadN(d, from + i, count - i)), half, to + i, count - i);
  }
}

// Without F16C, Highway's float16 conversions leave infinities and NaN undefined.
constexpr bool kNativeFloat16 = HWY_TARGET <= HWY_AVX2;

void WidenElements(const Tensor& from, float* to) {
  if (from.dtype() == DType::kBFloat16) {
    WidenFrom(from.Elements<hwy::bfloat16_t>().data(), to, from.size());
  } else if constexpr (kNativeFloat16) {
    WidenFrom(from.Elements<hwy::float16_t>().data(), to, from.size());
  } else {
    for (const _Float16 value : from.Elements<_Float16>()) *to++ = value;
  }
}

void NarrowElements(const float* from, Tensor& to) {
  if (to.dtype() == DType::kBFloat16) {
    NarrowTo(from, to.MutableElements<hwy::bfloat16_t>().data(), to.size());
  } else if constexpr (kNativeFloat16) {
    NarrowTo(from, to.MutableElements<hwy::float16_t>().data(), to.size());
  } else {
    for (_Float16& value : to.MutableElements<_Float16>()) value = static_cast<_Float16>(*from++);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(WidenElements);
HWY_EXPORT(NarrowElements);

constexpr DTypeSet kHalves = {DType::kFloat16, DType::kBFloat16};

}  // namespace

Tensor Widen(const Tensor& tensor) {
  if (!kHalves.contains(tensor.dtype())) return tensor;
  Tensor wide(DType::kFloat32, tensor.dims());
  OPDIFF_DISPATCH(WidenElements)(tensor, wide.MutableElements<float>().data());
  return wide;
}

Tensor Narrow(const Tensor& tensor, DType dtype) {
  if (!kHalves.contains(dtype)) return tensor;
  Tensor narrow(dtype, tensor.dims());
  OPDIFF_DISPATCH(NarrowElements)(tensor.Elements<float>().data(), narrow);
  return narrow;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
