#include "kernels/quantize.h"

#include "absl/algorithm/container.h"
#include "kernels/binary.h"
#include "kernels/blocks.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void RoundAndSaturate(DType to, const Block& block) {
  using V = hn::Vec<BlockTag<T>>;
  const BlockTag<T> d;
  const auto lowest = static_cast<T>(MinValue(to));
  const auto highest = static_cast<T>(MaxValue(to));
  MapPairs<T>(block, [&](V quotient, V zero_point) HWY_ATTR {
    return hn::Clamp(hn::Add(hn::Round(quotient), zero_point), hn::Set(d, lowest),
                     hn::Set(d, highest));
  });
}

void LevelBlock(DType from, DType to, const Block& block) {
  if (from == DType::kFloat64) return RoundAndSaturate<double>(to, block);
  RoundAndSaturate<float>(to, block);
}

// The usual kind in one pass: between float32 and 8 bits, with a float32 scale and zero point.
template <typename T, bool kUniform>
void QuantizeAs(const Block& block, float one_scale, float one_zero) {
  const BlockTag<float> d;
  const hn::Rebind<uint32_t, decltype(d)> whole;
  const hn::Rebind<uint8_t, decltype(d)> levels;
  const float* x = block.in<float>(0);
  const float* scales = kUniform ? nullptr : block.in<float>(1);
  const float* zeros = kUniform ? nullptr : block.in<float>(2);
  auto* y = block.out<uint8_t>();
  HWY_UNROLL(4)
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    const auto scale = kUniform ? hn::Set(d, one_scale) : hn::LoadU(d, scales + i);
    const auto zero = kUniform ? hn::Set(d, one_zero) : hn::LoadU(d, zeros + i);
    const auto steps = hn::Clamp(hn::Div(hn::LoadU(d, x + i), scale),
                                 hn::Sub(hn::Set(d, hwy::LimitsMin<T>()), zero),
                                 hn::Sub(hn::Set(d, hwy::LimitsMax<T>()), zero));
    // The sum rounds to a whole number, which its low bits then hold.
    const auto low_bits = [&](auto v) HWY_ATTR {
      return hn::BitCast(whole, hn::Add(v, hn::Set(d, 0x1.8p23F)));
    };
    hn::StoreU(hn::TruncateTo(levels, hn::Add(low_bits(steps), low_bits(zero))), levels, y + i);
  }
}

template <typename T>
void DequantizeAs(const Block& block) {
  const BlockTag<float> d;
  const T* x = block.in<T>(0);
  const float* scale = block.in<float>(1);
  const float* zero = block.in<float>(2);
  auto* y = block.out<float>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    const auto level = hn::PromoteTo(hn::Rebind<int32_t, decltype(d)>(),
                                     hn::LoadU(hn::Rebind<T, decltype(d)>(), x + i));
    hn::StoreU(
        hn::Mul(hn::Sub(hn::ConvertTo(d, level), hn::LoadU(d, zero + i)), hn::LoadU(d, scale + i)),
        d, y + i);
  }
}

void QuantizeBlock(DType to, const Block& block) {
  (to == DType::kInt8 ? QuantizeAs<int8_t, false> : QuantizeAs<uint8_t, false>)(block, 0, 0);
}

void QuantizeUniformly(DType to, float scale, float zero, const Block& block) {
  (to == DType::kInt8 ? QuantizeAs<int8_t, true> : QuantizeAs<uint8_t, true>)(block, scale, zero);
}

void DequantizeBlock(DType from, const Block& block) {
  (from == DType::kInt8 ? DequantizeAs<int8_t> : DequantizeAs<uint8_t>)(block);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(LevelBlock);
HWY_EXPORT(QuantizeBlock);
HWY_EXPORT(QuantizeUniformly);
HWY_EXPORT(DequantizeBlock);

Tensor Quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType precision) {
  // The portable target makes x / 0 zero.
  if (precision == DType::kFloat32 && x.dtype() == precision && IsByteInteger(zero_point.dtype()) &&
      !absl::c_linear_search(scale.Floats(), 0)) {
    Tensor y = Tensor::Unwritten({zero_point.dtype(), x.dims()});
    if (scale.size() == 1 && zero_point.size() == 1) {
      ForEachBlock({&x, 1}, y, [&](const Block& block) {
        OPDIFF_DISPATCH(QuantizeUniformly)(y.dtype(), static_cast<float>(scale.Float(0)),
                                           static_cast<float>(zero_point.Float(0)), block);
      });
      return y;
    }
    ForEachBlock({x, Cast(scale, precision), Cast(zero_point, precision)}, y,
                 [&](const Block& block) { OPDIFF_DISPATCH(QuantizeBlock)(y.dtype(), block); });
    return y;
  }
  const Tensor quotient =
      Widen(Apply(Binary::kDiv, Cast(x, precision), Cast(scale, precision), x.dims()));
  Tensor levels(quotient.type());
  ForEachBlock({quotient, Cast(zero_point, quotient.dtype())}, levels, [&](const Block& block) {
    OPDIFF_DISPATCH(LevelBlock)(quotient.dtype(), zero_point.dtype(), block);
  });
  return Cast(levels, zero_point.dtype());
}

Tensor Dequantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType to) {
  if (IsByteInteger(x.dtype())) {
    Tensor y = Tensor::Unwritten({to, x.dims()});
    ForEachWideBlock(
        {x, Widen(scale), Cast(zero_point, DType::kFloat32)}, y,
        [&](const Block& block) { OPDIFF_DISPATCH(DequantizeBlock)(x.dtype(), block); });
    return y;
  }
  const Tensor steps =
      Apply(Binary::kSub, Cast(x, DType::kFloat32), Cast(zero_point, DType::kFloat32), x.dims());
  return Narrow(Apply(Binary::kMul, steps, Widen(scale), x.dims()), to);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
