// Turns indices along an axis into positions in a tensor.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace opdiff::kernels {

// Index j gives start + j × step + index × stride. A negative one counts back from `length`.
void Locate(absl::Span<const int64_t> indices, int64_t start, int64_t step, int64_t length,
            int64_t stride, int32_t* positions);

}  // namespace opdiff::kernels
