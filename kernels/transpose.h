#pragma once

#include <cstddef>
#include <cstdint>

namespace opdiff::kernels {

// Element [r, c] of `from` becomes [c, r] of `to`. Elements have 1, 2, 4 or 8 bytes, and the
// pitches of rows are in bytes too.
void TransposeMatrix(int size, int64_t rows, int64_t columns, const std::byte* from,
                     int64_t from_pitch, std::byte* to, int64_t to_pitch);

}  // namespace opdiff::kernels
