#include "kernels/binary.h"

#include <type_traits>

#include "kernels/blocks.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/binary.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::CappedTag<T, kBlockMultiple>;

template <typename T, typename F>
void Map(const Block& block, F f) {
  const Tag<T> d;
  const T* a = block.in<T>(0);
  const T* b = block.in<T>(1);
  T* y = block.out<T>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    hn::StoreU(f(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, y + i);
  }
}

// x86 has no vector division of integers, and that of Highway's portable target makes x / 0.0 zero.
template <typename T>
void DivideScalars(const Block& block) {
  for (size_t i = 0; i < block.count; ++i) {
    const T a = block.in<T>(0)[i];
    const T b = block.in<T>(1)[i];
    if constexpr (std::is_floating_point_v<T>) {
      block.out<T>()[i] = a / b;
    } else if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
      block.out<T>()[i] = static_cast<T>(0 - static_cast<uint64_t>(a));
    } else {
      block.out<T>()[i] = b == 0 ? 0 : a / b;
    }
  }
}

template <typename T>
void Compute(Binary function, const Block& block) {
  using V = hn::Vec<Tag<T>>;
  switch (function) {
    case Binary::kAdd:
      return Map<T>(block, [](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case Binary::kMul:
      return Map<T>(block, [](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case Binary::kDiv:
      if constexpr (std::is_integral_v<T> || HWY_TARGET == HWY_EMU128) {
        return DivideScalars<T>(block);
      } else {
        return Map<T>(block, [](V a, V b) HWY_ATTR { return hn::Div(a, b); });
      }
    case Binary::kMax:
      return Map<T>(block, [](V a, V b) HWY_ATTR { return hn::Max(a, b); });
    case Binary::kMin:
      return Map<T>(block, [](V a, V b) HWY_ATTR { return hn::Min(a, b); });
  }
}

void BinaryBlock(Binary function, DType dtype, const Block& block) {
  VisitStorage(dtype, [&]<typename T>() HWY_ATTR {
    if constexpr (std::is_same_v<T, bool>) {
      Compute<uint8_t>(function, block);
    } else if constexpr (std::is_integral_v<T> || sizeof(T) > 2) {
      Compute<T>(function, block);
    }
  });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(BinaryBlock);

Tensor Apply(Binary function, const Tensor& a, const Tensor& b, const Dims& dims) {
  const Tensor operands[] = {Widen(a), Widen(b)};
  Tensor y(operands[0].dtype(), dims);
  ForEachBlock(operands, y, [&](const Block& block) {
    OPDIFF_DISPATCH(BinaryBlock)(function, y.dtype(), block);
  });
  return Narrow(y, a.dtype());
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
