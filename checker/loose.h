// Comparison within a tolerance, for outputs that have no error bound.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/case.h"
#include "core/precision.h"
#include "ops/real.h"

namespace opdiff {

// Half the digits of the least precise type among `outputs` and in `precision`, and its extra
// ULPs. At least `tolerance`.
inline Tolerance LooseTolerance(absl::Span<const Tensor> outputs, Tolerance tolerance,
                                const Precision& precision = {}) {
  double coarsest = 1e-6;
  if (precision.accumulator)
    coarsest = std::max(coarsest, FormatOf(*precision.accumulator).epsilon);
  if (precision.matmul != Precision::Operands::kExact) {
    // TF32 has the digits of float16.
    const bool brain = precision.matmul == Precision::Operands::kBFloat16;
    coarsest = std::max(coarsest, FormatOf(brain ? DType::kBFloat16 : DType::kFloat16).epsilon);
  }
  for (const Tensor& tensor : outputs) {
    if (!IsFloat(tensor.dtype())) continue;
    const double epsilon = FormatOf(tensor.dtype()).epsilon;
    const double half_digits = std::sqrt(std::max(epsilon, coarsest));
    tolerance = {std::max(tolerance.absolute, half_digits),
                 std::max(tolerance.relative, half_digits + precision.extra_ulps * epsilon)};
  }
  return tolerance;
}

// The legal values, and those within `tolerance` of them.
inline Real Loosened(const Real& legal, Tolerance tolerance) {
  const double scale = std::isfinite(legal.value) ? std::fabs(legal.value) : 0;
  return Widened(legal, std::max(tolerance.absolute, tolerance.relative * scale));
}

}  // namespace opdiff
