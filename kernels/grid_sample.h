// Samples images at arbitrary locations.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

struct GridSampling {
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  // The pixels that are read along each axis: 1 for the nearest, 2 for linear and 4 for cubic.
  int taps = 2;
  Padding padding = Padding::kZeros;
  // Whether -1 and 1 are the centres of the outermost pixels, and not their edges.
  bool align_corners = false;
};

// Fills y [N, C, …] from x [N, C, …], which is not empty, at the locations in grid [N, …, axes],
// innermost axis first. All three are float32, or all float64.
void GridSample(const GridSampling& how, const Tensor& x, const Tensor& grid, Tensor& y);

}  // namespace opdiff::kernels
