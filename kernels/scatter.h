// Writes to chosen rows of a tensor.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/binary.h"

namespace opdiff::kernels {

// Both tensors are runs of rows of `width` elements. Returns `data` with each row of `updates`
// written to, or combined with, the row that `rows` names for it, in order.
Tensor ScatterRows(const Tensor& data, const Tensor& updates, absl::Span<const int32_t> rows,
                   int64_t width, std::optional<Binary> reduction);

}  // namespace opdiff::kernels
