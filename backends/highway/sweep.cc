#include "backends/highway/sweep.h"

#include <algorithm>

namespace opdiff {

std::vector<kernels::SweepAxis> SweepAxes(const Call& call, const Dims& in, const Dims& out,
                                          absl::Span<const int64_t> taps) {
  const size_t count = taps.size();
  const Dims strides = call.Ints("strides", Dims(count, 1));
  const Dims dilations = call.Ints("dilations", Dims(count, 1));
  const Dims pads = call.Ints("pads", Dims(2 * count, 0));
  const std::string mode = call.String("auto_pad");
  std::vector<kernels::SweepAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    kernels::SweepAxis axis{.in = in[2 + i],
                            .out = out[2 + i],
                            .taps = taps[i],
                            .step = strides[i],
                            .spacing = dilations[i],
                            .before = pads[i],
                            .after = pads[count + i]};
    const int64_t last_read = (axis.out - 1) * axis.step + (axis.taps - 1) * axis.spacing;
    if (mode.starts_with("SAME") && last_read >= axis.in) {
      const int64_t excess = last_read - (axis.in - 1);
      axis.before = (excess + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
      axis.after = excess - axis.before;
    }
    axes.push_back(axis);
  }
  return axes;
}

std::vector<kernels::SweepAxis> TransposedSweepAxes(const Call& call, const Dims& in,
                                                    const Dims& out,
                                                    absl::Span<const int64_t> taps) {
  auto axes = SweepAxes(call, out, in, taps);
  const std::string mode = call.String("auto_pad");
  if (call.Has("output_shape") || mode.starts_with("SAME")) {
    const Dims extra = call.Ints("output_padding", Dims(axes.size(), 0));
    for (size_t i = 0; i < axes.size(); ++i) {
      kernels::SweepAxis& axis = axes[i];
      const int64_t last = (axis.out - 1) * axis.step + (axis.taps - 1) * axis.spacing + extra[i];
      const int64_t excess = std::max<int64_t>(last - (axis.in - 1), 0);
      axis.before = (excess + (mode == "SAME_UPPER" ? 0 : 1)) / 2;
    }
  }
  return axes;
}

}  // namespace opdiff
