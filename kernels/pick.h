// Selection along several axes in one pass: nearest resizing, and padding with an image's own
// pixels.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace opdiff::kernels {

// For each axis of a tensor, the slices to take, or none to leave it as it is.
using Picks = std::vector<std::vector<int32_t>>;

// `x` is not empty.
Tensor Pick(const Tensor& x, const Picks& picks);

}  // namespace opdiff::kernels
