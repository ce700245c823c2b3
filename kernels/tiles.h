// The inner loops of matrix products and convolutions, which keep a tile of sums in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/dtype.h"

namespace opdiff::kernels {

// The rows of a tile, at most.
inline constexpr int kTileRows = 6;

// The columns of a tile on the current target.
int64_t TileColumns(DType dtype);

// What a 32-bit element of each operand holds. The product of two is the sum of their parts'.
enum class Packing : uint8_t {
  kPlain,
  // For int32 sums: two int16.
  kShorts,
  // For int32 sums: four uint8 in a and four int8 in b, or the other way round.
  kUnsignedBySigned,
  kSignedByUnsigned,
  // For float32 sums: two bfloat16. Subnormals count as zero.
  kBFloats,
};

// Whether the current target multiplies these. Every target has the first two.
bool HasPacking(Packing packing);

// y [rows, columns] = a [rows, depth] × b [depth, columns]. Distances are in elements.
struct TileProduct {
  // The element type, of 32 or 64 bits. Integers wrap.
  DType dtype;
  Packing packing = Packing::kPlain;
  int64_t rows;
  int64_t columns;

  const std::byte* a;
  int64_t a_pitch;
  // Optional, for plain float32: element j of row r is then at a_rows[r] + a_columns[j].
  const int32_t* a_rows = nullptr;
  const int32_t* a_columns = nullptr;

  // Row j of column tile t starts at t × b_pitch + b_rows[j]. Whole tiles are read.
  const std::byte* b;
  int64_t b_pitch;
  absl::Span<const int32_t> b_rows;

  std::byte* y;
  int64_t y_pitch;
  // The sums start from y if `add`, else from one element of `starts` for each row, else from zero.
  bool add = false;
  const std::byte* starts = nullptr;

  // What the next product will read, which is fetched into the cache during this one.
  absl::Span<const std::byte> ahead;
};

void MultiplyTiles(const TileProduct& product);

// Copies `depth` rows of `bytes`, which are `pitch` bytes apart, tile by tile.
void PackTiles(const std::byte* from, int64_t pitch, int64_t depth, int64_t bytes, std::byte* to);

}  // namespace opdiff::kernels
