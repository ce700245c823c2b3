// Selection along one axis.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace opdiff::kernels {

// `from` is a run of blocks, each of `length` rows of `row_bytes`. For each block, writes the rows
// at `indices`, which lie in [0, length), to `to`. With `batched`, each block has its own equal
// share of the indices.
void GatherRows(absl::Span<const std::byte> from, size_t length, size_t row_bytes,
                absl::Span<const int32_t> indices, absl::Span<std::byte> to, bool batched = false);

}  // namespace opdiff::kernels
