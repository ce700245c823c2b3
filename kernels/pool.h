// Pools of x [N, C, …] into y [N, C, …], which has the same type.
#pragma once

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

// For floats. The divisor counts the taps on the input, and with `count_padding`
// those on its padding too.
void AveragePool(const Tensor& x, absl::Span<const SweepAxis> axes, bool count_padding, Tensor& y);

// For floats, int8 and uint8. NaN is larger than any number.
void MaxPool(const Tensor& x, absl::Span<const SweepAxis> axes, Tensor& y);

// For each element of MaxPool's `y`, the int64 index in x of the window's first such value, or -1
// for a window of padding. `column_major` reverses the spatial axes in that index.
void LocateMaxima(const Tensor& x, const Tensor& y, absl::Span<const SweepAxis> axes,
                  bool column_major, Tensor& indices);

}  // namespace opdiff::kernels
