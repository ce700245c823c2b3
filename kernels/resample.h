// Resizing of one axis of a tensor that is not empty.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"

namespace opdiff::kernels {

struct Filter {
  bool cubic = false;
  double cubic_a = 0;
  // At least 1. More widens the filter, for antialiasing.
  double stretch = 1;
  // Whether pixels past the edge count as the edge, or not at all.
  bool repeat_edge = true;
};

// Interpolates a float32 or float64 tensor along an axis. Each of `centres` is less than one pixel
// from the axis.
Tensor InterpolateAlong(const Tensor& x, int axis, absl::Span<const double> centres,
                        const Filter& filter);

}  // namespace opdiff::kernels
