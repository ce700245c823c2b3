// The window attributes of a node, as kernels take them.
#pragma once

#include <vector>

#include "kernels/sweep.h"
#include "ops/call.h"

namespace opdiff {

// The spatial axes of a window of `taps` that slides over `in` [N, C, …] to give `out` [N, M, …].
std::vector<kernels::SweepAxis> SweepAxes(const Call& call, const Dims& in, const Dims& out,
                                          absl::Span<const int64_t> taps);

// For a ConvTranspose from `in` to `out`: the axes of the window that slides over `out`.
std::vector<kernels::SweepAxis> TransposedSweepAxes(const Call& call, const Dims& in,
                                                    const Dims& out,
                                                    absl::Span<const int64_t> taps);

}  // namespace opdiff
