#include "kernels/binary.h"

#include <type_traits>

#include "core/storage.h"
#include "kernels/blocks.h"
#include "kernels/broadcast.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/binary.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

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

template <typename T, typename Stored = T>
void Compute(Binary function, const Block& block) {
  using V = hn::Vec<BlockTag<T>>;
  switch (function) {
    case Binary::kAdd:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case Binary::kSub:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case Binary::kMul:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case Binary::kDiv:
      if constexpr (std::is_integral_v<T> || HWY_TARGET == HWY_EMU128) {
        return DivideScalars<T>(block);
      } else {
        return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Div(a, b); });
      }
    case Binary::kMax:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Max(a, b); });
    case Binary::kMin:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR { return hn::Min(a, b); });
    case Binary::kPRelu:
      return MapPairs<T, Stored>(block, [](V a, V b) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(a, hn::Zero(BlockTag<T>())), hn::Mul(a, b), a);
      });
  }
}

// Whether a loop can convert float16 as it goes.
bool HasFloat16() { return HWY_TARGET <= HWY_AVX2; }

void BinaryBlock(Binary function, DType dtype, const Block& block) {
  if constexpr (HWY_TARGET <= HWY_AVX2) {
    if (dtype == DType::kFloat16) return Compute<float, hwy::float16_t>(function, block);
  }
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

HWY_EXPORT(HasFloat16);
HWY_EXPORT(BinaryBlock);

Tensor Apply(Binary function, const Tensor& a, const Tensor& b, const Dims& dims) {
  if (std::optional<Tensor> y = ApplyBroadcast(function, a, b, dims)) return *std::move(y);
  Tensor y = Tensor::Unwritten({a.dtype(), dims});
  const bool native =
      a.dtype() == DType::kFloat16 && b.dtype() == a.dtype() && OPDIFF_DISPATCH(HasFloat16)();
  (native ? ForEachBlock : ForEachWideBlock)({a, b}, y, [&](const Block& block) {
    OPDIFF_DISPATCH(BinaryBlock)(function, native ? a.dtype() : Widened(a.dtype()), block);
  });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
