// Copies a box of elements between tensors: the kernel of slicing, joining and transposing.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

// Where a box lies in a flattened tensor, in elements. A negative stride walks backward, and a
// stride of zero repeats an element.
struct Layout {
  int64_t offset = 0;
  Dims strides;
};

// The layout of a whole row-major tensor.
Layout DenseLayout(const Dims& dims);

// Copies a box of `extents` between two tensors of one element size. Each layout has a stride for
// each extent and keeps the box inside its tensor, unless the box is empty.
void StridedCopy(const Dims& extents, const Tensor& from, const Layout& source, Tensor& to,
                 const Layout& target);

}  // namespace opdiff::kernels
