#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// Fills `values` and the int64 `indices`, whose length on `axis` is k, with the k largest or
// smallest elements in order. Of equal elements the earlier comes first. NaN is the largest.
void TopK(const Tensor& x, int axis, bool largest, Tensor& values, Tensor& indices);

}  // namespace opdiff::kernels
