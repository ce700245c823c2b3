// Rearranges operands for the products of kernels/tiles.h.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace opdiff::kernels {

// A tensor of 8-bit or 16-bit elements as one of the 32-bit type `word`, each of whose elements
// holds neighbours along an axis. Zeros fill up the last.
Tensor InWords(const Tensor& x, int axis, DType word);

// Copies `depth` rows of `columns` elements of a matrix to whole tiles, which follow each other.
// `pitch` is that of its rows, or with `transposed` that of its columns.
void PackBlock(DType dtype, const std::byte* from, int64_t pitch, bool transposed, int64_t depth,
               int64_t columns, std::byte* to);

// Matrices […, K, N], or with `transposed` […, N, K], as [matrices, tiles, K, tile columns].
Tensor PackMatrices(const Tensor& b, bool transposed);

// Whether matrices of so many columns are constant, and neither mostly padding nor huge as tiles.
bool WorthPacking(const Tensor& b, int64_t columns);

// 0, pitch, 2 × pitch and so on, for TileProduct::b_rows.
std::vector<int32_t> EvenRows(int64_t count, int64_t pitch);

}  // namespace opdiff::kernels
