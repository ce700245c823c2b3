// The 3×3 convolution of single channels, as mobile networks have it.
#pragma once

#include <cstdint>

namespace opdiff::kernels {

// Of stride 1, on a padded channel whose rows are `pitch` apart. It reads up to a vector past it.
void ConvolveThreeByThree(const float* x, int64_t pitch, const float* weights, float bias,
                          int64_t rows, int64_t columns, float* y);

}  // namespace opdiff::kernels
