// Walks a sliding window over a channel, one output row at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace opdiff::kernels {

struct SweepAxis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t taps = 1;
  int64_t step = 1;
  // The distance between taps.
  int64_t spacing = 1;
  // The padding on each side.
  int64_t before = 0;
  int64_t after = 0;
};

// One kernel element along one output row, without the part that falls on padding: output
// `out + i` reads input `in + i * step`, for i below `count`. Offsets are within a channel.
struct Stretch {
  int64_t tap = 0;
  int64_t in = 0;
  int64_t out = 0;
  int64_t count = 0;
  int64_t step = 1;
};

// Calls `row` with the stretches of each output row, in the kernel's row-major order. There is at
// least one axis, and the output is not empty.
void Sweep(absl::Span<const SweepAxis> axes,
           absl::FunctionRef<void(absl::Span<const Stretch>)> row);

// The elements in one channel of the input and the output, and in the kernel.
struct SweepSizes {
  explicit SweepSizes(absl::Span<const SweepAxis> axes);

  int64_t in = 1;
  int64_t out = 1;
  int64_t taps = 1;
};

}  // namespace opdiff::kernels
