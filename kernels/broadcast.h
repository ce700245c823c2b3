// Float arithmetic in which an operand repeats, as a bias or a scale does. Nothing is expanded.
#pragma once

#include <optional>

#include "core/tensor.h"
#include "kernels/binary.h"

namespace opdiff::kernels {

// As Apply. Empty for what it leaves to that: other functions and types, operands of one shape, and
// short or deeply nested repeats.
std::optional<Tensor> ApplyBroadcast(Binary function, const Tensor& a, const Tensor& b,
                                     const Dims& dims);

// Rows of results, and where an operand has its part of each. Distances are in elements.
struct BroadcastRows {
  struct Operand {
    const std::byte* data;
    int64_t pitch;
    // Whether one element serves a whole row.
    bool repeats;
  };

  int64_t rows;
  int64_t length;
  Operand a;
  Operand b;
  std::byte* y;
};

}  // namespace opdiff::kernels
