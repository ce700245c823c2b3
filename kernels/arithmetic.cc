#include "kernels/arithmetic.h"

#include <cmath>

#include "kernels/binary.h"
#include "kernels/blocks.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/power.h"

namespace opdiff::kernels {
namespace {

// Applies `f` to the operands as `via`, whose elements are T. The result has the type of `a`.
template <typename T, typename F>
Tensor MapScalars(DType via, const Tensor& a, const Tensor& b, const Dims& dims, F f) {
  Tensor y(via, dims);
  ForEachBlock({Cast(a, via), Cast(b, via)}, y, [&](const Block& block) {
    for (size_t i = 0; i < block.count; ++i) {
      block.out<T>()[i] = f(block.in<T>(0)[i], block.in<T>(1)[i]);
    }
  });
  return Cast(y, a.dtype());
}

uint64_t WrappingPower(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) power *= base;
  }
  return power;
}

}  // namespace

Tensor Remainder(const Tensor& a, const Tensor& b, SignOf sign, const Dims& dims) {
  if (IsFloat(a.dtype())) {
    return MapScalars<double>(DType::kFloat64, a, b, dims,
                              [](double x, double y) { return std::fmod(x, y); });
  }
  if (kUnsigned.contains(a.dtype())) {
    return MapScalars<uint64_t>(DType::kUint64, a, b, dims,
                                [](uint64_t x, uint64_t y) { return y == 0 ? 0 : x % y; });
  }
  return MapScalars<int64_t>(DType::kInt64, a, b, dims, [=](int64_t x, int64_t y) {
    const int64_t rest = y == 0 || y == -1 ? 0 : x % y;
    return sign == SignOf::kDivisor && rest != 0 && (rest ^ y) < 0 ? rest + y : rest;
  });
}

Tensor Power(const Tensor& base, const Tensor& exponent, const Dims& dims) {
  if (exponent.size() == 1 && exponent.Float(0) == 2) return Apply(Binary::kMul, base, base, dims);
  if (Widened(base.dtype()) == DType::kFloat32 && Widened(exponent.dtype()) == DType::kFloat32) {
    return FloatPower(base, exponent, dims);
  }
  if (IsFloat(base.dtype()) || IsFloat(exponent.dtype())) {
    return MapScalars<double>(DType::kFloat64, base, exponent, dims,
                              [](double x, double y) { return std::pow(x, y); });
  }
  return MapScalars<uint64_t>(DType::kUint64, base, exponent, dims, WrappingPower);
}

}  // namespace opdiff::kernels
