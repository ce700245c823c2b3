#pragma once

#include <cstddef>
#include <string_view>

#include "absl/types/span.h"

namespace opdiff::kernels {

// Repeats one element of 1, 2, 4 or 8 bytes over `to`.
void Fill(std::string_view element, absl::Span<std::byte> to);

}  // namespace opdiff::kernels
