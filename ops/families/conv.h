// Conv, in parts that operators built on it share. Inputs 0, 1 and 2 are X, W and the bias.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/draw.h"
#include "ops/operator.h"

namespace opdiff {

absl::StatusOr<TensorTypes> InferConv(const Call& call);

// Calls `emit` with the flat index and the value of each output element.
absl::Status Convolve(const Call& call, const Operands& io,
                      absl::FunctionRef<void(int64_t, const Real&)> emit);

// Returns the output's dimensions.
Dims DrawConv(Draw& draw);

}  // namespace opdiff
