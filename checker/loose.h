// Comparison within a tolerance, for outputs that have no error bound.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/case.h"
#include "ops/real.h"

namespace opdiff {

// Half the digits of the least precise type among `outputs`, and at least `tolerance`.
inline Tolerance LooseTolerance(absl::Span<const Tensor> outputs, Tolerance tolerance) {
  for (const Tensor& tensor : outputs) {
    if (!IsFloat(tensor.dtype())) continue;
    const double half_digits = std::sqrt(std::max(FormatOf(tensor.dtype()).epsilon, 1e-6));
    tolerance = {std::max(tolerance.absolute, half_digits),
                 std::max(tolerance.relative, half_digits)};
  }
  return tolerance;
}

// The legal values, and those within `tolerance` of them.
inline Real Loosened(const Real& legal, Tolerance tolerance) {
  const double scale = std::isfinite(legal.value) ? std::fabs(legal.value) : 0;
  return Widened(legal, std::max(tolerance.absolute, tolerance.relative * scale));
}

}  // namespace opdiff
