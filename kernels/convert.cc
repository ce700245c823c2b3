#include "kernels/convert.h"

#include <algorithm>

#include "kernels/parallel.h"
#include "kernels/prepared.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convert.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename Half>
void WidenFrom(const void* from, float* to, size_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<Half, decltype(d)> half;
  ForEachVector(d, count, [=](size_t i, auto lanes) HWY_ATTR {
    lanes.Store(hn::PromoteTo(d, lanes.Load(half, static_cast<const Half*>(from) + i)), d, to + i);
  });
}

template <typename Half>
void NarrowTo(const float* from, void* to, size_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<Half, decltype(d)> half;
  ForEachVector(d, count, [=](size_t i, auto lanes) HWY_ATTR {
    lanes.Store(hn::DemoteTo(half, lanes.Load(d, from + i)), half, static_cast<Half*>(to) + i);
  });
}

// Without F16C, Highway's float16 conversions leave infinities and NaN undefined.
constexpr bool kNativeFloat16 = HWY_TARGET <= HWY_AVX2;

void WidenVectors(DType half, const void* from, float* to, size_t count) {
  if (half == DType::kBFloat16) {
    WidenFrom<hwy::bfloat16_t>(from, to, count);
  } else if constexpr (kNativeFloat16) {
    WidenFrom<hwy::float16_t>(from, to, count);
  } else {
    std::copy_n(static_cast<const _Float16*>(from), count, to);
  }
}

void NarrowVectors(const float* from, DType half, void* to, size_t count) {
  if (half == DType::kBFloat16) {
    NarrowTo<hwy::bfloat16_t>(from, to, count);
  } else if constexpr (kNativeFloat16) {
    NarrowTo<hwy::float16_t>(from, to, count);
  } else {
    for (size_t i = 0; i < count; ++i)
      static_cast<_Float16*>(to)[i] = static_cast<_Float16>(from[i]);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(WidenVectors);
HWY_EXPORT(NarrowVectors);

void WidenElements(DType half, const void* from, float* to, size_t count) {
  OPDIFF_DISPATCH(WidenVectors)(half, from, to, count);
}

void NarrowElements(const float* from, DType half, void* to, size_t count) {
  OPDIFF_DISPATCH(NarrowVectors)(from, half, to, count);
}

Tensor Widen(const Tensor& tensor) {
  if (!IsHalf(tensor.dtype())) return tensor;
  return Prepared("widened", {tensor}, [&] {
    Tensor wide = Tensor::Unwritten({DType::kFloat32, tensor.dims()});
    float* to = wide.MutableElements<float>().data();
    ParallelFor(tensor.size(), 1, [&](int64_t begin, int64_t end) {
      WidenElements(tensor.dtype(), &tensor.Elements<uint16_t>()[begin], to + begin, end - begin);
    });
    return wide;
  });
}

Tensor Narrow(const Tensor& tensor, DType dtype) {
  if (!IsHalf(dtype)) return tensor;
  Tensor narrow = Tensor::Unwritten({dtype, tensor.dims()});
  uint16_t* to = narrow.MutableElements<uint16_t>().data();
  ParallelFor(tensor.size(), 1, [&](int64_t begin, int64_t end) {
    NarrowElements(&tensor.Elements<float>()[begin], dtype, to + begin, end - begin);
  });
  return narrow;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
