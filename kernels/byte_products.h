// Matrix products and convolutions of 8-bit integers, with sums in int32 that wrap.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

struct Bytes {
  // int8 or uint8.
  Tensor levels;
  // Of the same type. It broadcasts to the levels, or is empty for zero.
  Tensor zero_point;
};

// As MatMul.
Tensor MatMulBytes(const Bytes& a, const Bytes& b);

// As Convolve, with an int32 bias.
Tensor ConvolveBytes(const Bytes& x, const Bytes& w, const Tensor& bias, int64_t groups,
                     absl::Span<const SweepAxis> axes);

}  // namespace opdiff::kernels
