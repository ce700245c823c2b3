#include "kernels/logic.h"

#include <type_traits>

#include "core/storage.h"
#include "kernels/blocks.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/logic.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void Compare(Comparison comparison, const Block& block) {
  const BlockTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const T* left = block.in<T>(0);
  const T* right = block.in<T>(1);
  auto* out = block.out<uint8_t>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    const auto a = hn::LoadU(d, left + i);
    const auto b = hn::LoadU(d, right + i);
    const auto holds = comparison == Comparison::kEqual  ? hn::Eq(a, b)
                       : comparison == Comparison::kLess ? hn::Lt(a, b)
                                                         : hn::Le(a, b);
    const auto truth = hn::IfThenElseZero(hn::RebindMask(bits, holds), hn::Set(bits, 1));
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(truth, bytes, out + i);
    } else {
      hn::StoreU(hn::TruncateTo(bytes, truth), bytes, out + i);
    }
  }
}

void CompareBlock(Comparison comparison, DType dtype, const Block& block) {
  VisitStorage(dtype, [&]<typename T>() HWY_ATTR {
    if constexpr (std::is_same_v<T, bool>) {
      Compare<uint8_t>(comparison, block);
    } else if constexpr (std::is_integral_v<T> || sizeof(T) > 2) {
      Compare<T>(comparison, block);
    }
  });
}

template <typename T>
void Combine(Bitwise function, const Block& block) {
  using V = hn::Vec<BlockTag<T>>;
  const auto amount = [](V b) HWY_ATTR {
    return hn::And(b, hn::Set(BlockTag<T>(), 8 * sizeof(T) - 1));
  };
  switch (function) {
    case Bitwise::kAnd:
      return MapPairs<T>(block, [](V a, V b) HWY_ATTR { return hn::And(a, b); });
    case Bitwise::kOr:
      return MapPairs<T>(block, [](V a, V b) HWY_ATTR { return hn::Or(a, b); });
    case Bitwise::kXor:
      return MapPairs<T>(block, [](V a, V b) HWY_ATTR { return hn::Xor(a, b); });
    case Bitwise::kShiftLeft:
      return MapPairs<T>(block, [&](V a, V b) HWY_ATTR { return hn::Shl(a, amount(b)); });
    case Bitwise::kShiftRight:
      return MapPairs<T>(block, [&](V a, V b) HWY_ATTR { return hn::Shr(a, amount(b)); });
  }
}

void BitwiseBlock(Bitwise function, DType dtype, const Block& block) {
  VisitStorage(dtype, [&]<typename T>()
                          HWY_ATTR { Combine<hwy::UnsignedFromSize<sizeof(T)>>(function, block); });
}

template <typename T>
void Choose(const Block& block) {
  const BlockTag<T> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const auto* conditions = block.in<uint8_t>(0);
  const T* chosen = block.in<T>(1);
  const T* otherwise = block.in<T>(2);
  T* out = block.out<T>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    hn::Vec<decltype(d)> condition;
    if constexpr (sizeof(T) == 1) {
      condition = hn::LoadU(d, conditions + i);
    } else {
      condition = hn::PromoteTo(d, hn::LoadU(bytes, conditions + i));
    }
    hn::StoreU(hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), hn::LoadU(d, otherwise + i),
                              hn::LoadU(d, chosen + i)),
               d, out + i);
  }
}

void WhereBlock(DType dtype, const Block& block) {
  VisitStorage(dtype,
               [&]<typename T>() HWY_ATTR { Choose<hwy::UnsignedFromSize<sizeof(T)>>(block); });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(CompareBlock);
HWY_EXPORT(BitwiseBlock);
HWY_EXPORT(WhereBlock);

Tensor Apply(Comparison comparison, const Tensor& a, const Tensor& b, const Dims& dims) {
  Tensor y = Tensor::Unwritten({DType::kBool, dims});
  ForEachWideBlock({a, b}, y, [&](const Block& block) {
    OPDIFF_DISPATCH(CompareBlock)(comparison, Widened(a.dtype()), block);
  });
  return y;
}

Tensor Apply(Bitwise function, const Tensor& a, const Tensor& b, const Dims& dims) {
  Tensor y = Tensor::Unwritten({a.dtype(), dims});
  ForEachBlock({a, b}, y, [&](const Block& block) {
    OPDIFF_DISPATCH(BitwiseBlock)(function, y.dtype(), block);
  });
  return y;
}

Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b, const Dims& dims) {
  Tensor y = Tensor::Unwritten({a.dtype(), dims});
  ForEachBlock({condition, a, b}, y,
               [&](const Block& block) { OPDIFF_DISPATCH(WhereBlock)(y.dtype(), block); });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
