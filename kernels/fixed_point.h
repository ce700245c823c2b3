// Shifts of broadcast int64 operands, and counts of bits. A shift outside its range gives an
// unspecified result.
#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// x / 2^shift, rounded down. Shifts are from 0 to 63.
Tensor ShiftDown(const Tensor& x, const Tensor& shift, const Dims& dims);

// x / 2^shift to the nearest integer, with ties upward. Shifts are from 0 to 63.
Tensor ShiftToNearest(const Tensor& x, const Tensor& shift, const Dims& dims);

// The zeros above the highest set bit of each int32.
Tensor CountLeadingZeros(const Tensor& x);

}  // namespace opdiff::kernels
