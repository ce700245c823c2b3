#pragma once

#include "kernels/binary.h"
#include "kernels/cast.h"
#include "ops/call.h"

namespace opdiff {

// Input 0 or 1 of MatMulInteger or ConvInteger as int32, less its zero point, which is two inputs
// later. A vector of zero points lies along `axis`.
inline Tensor Centred(const Call& call, size_t index, int axis) {
  Tensor x = kernels::Cast(call.Input(index), DType::kInt32);
  if (!call.HasInput(index + 2)) return x;
  Tensor zero = kernels::Cast(call.Input(index + 2), DType::kInt32);
  if (zero.rank() == 1) {
    Dims dims(x.rank(), 1);
    dims[axis] = zero.size();
    zero = zero.Reshaped(dims);
  }
  for (int32_t& value : zero.MutableElements<int32_t>()) value = -value;
  return kernels::Apply(kernels::Binary::kAdd, x, zero, x.dims());
}

}  // namespace opdiff
