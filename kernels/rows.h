// Lays out the elements that a reduction takes together as the rows of a matrix.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace opdiff::kernels {

// The matrix whose rows run over the axes marked in `along`. It shares the elements of `x` if
// those axes are the last ones.
Tensor ToRows(const Tensor& x, const std::vector<bool>& along);

// The inverse of ToRows, for a tensor of these dimensions.
Tensor FromRows(const Tensor& rows, const Dims& dims, const std::vector<bool>& along);

}  // namespace opdiff::kernels
