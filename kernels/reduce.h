// Reductions and running sums over the rows of a matrix, as made by ToRows.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace opdiff::kernels {

enum class Reduction : uint8_t {
  kSum,
  kMean,
  kProduct,
  kMin,
  kMax,
  kL1,
  kL2,
  kSumSquare,
  kMeanSquare,
  kVariance,  // Of the population, in two passes.
  kLogSum,
  kLogSumExp,
};

// A vector with one element for each row, of the same type. NaN propagates. Integers wrap, and a
// fractional result is truncated.
Tensor Reduce(Reduction reduction, const Tensor& rows);

// Likewise for the rows that ToRows would make.
Tensor Reduce(Reduction reduction, const Tensor& x, const std::vector<bool>& along);

// The int64 position of the first or last kMin or kMax in each row, where NaN beats any number.
// The rows are not empty.
Tensor LocateExtremes(Reduction extreme, bool last, const Tensor& rows);

// The running sums along each row. An exclusive sum leaves out the element at its own position.
Tensor RunningSums(const Tensor& rows, bool exclusive, bool reverse);

}  // namespace opdiff::kernels
