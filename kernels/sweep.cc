#include "kernels/sweep.h"

#include <algorithm>

namespace opdiff::kernels {
namespace {

using RowVisitor = absl::FunctionRef<void(absl::Span<const Stretch>)>;

// A choice of taps on the outer axes, and the input line that it reads.
struct Line {
  int64_t tap = 0;
  int64_t in = 0;
};

// The stretches of the innermost axis, which every row repeats.
std::vector<Stretch> InnerStretches(const SweepAxis& axis) {
  std::vector<Stretch> stretches;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t shift = tap * axis.spacing - axis.before;
    if (shift >= axis.in) break;
    const int64_t first = shift >= 0 ? 0 : (-shift - 1) / axis.step + 1;
    const int64_t end = std::min(axis.out, (axis.in - 1 - shift) / axis.step + 1);
    if (first < end) {
      stretches.push_back({tap, first * axis.step + shift, first, end - first, axis.step});
    }
  }
  return stretches;
}

void Descend(absl::Span<const SweepAxis> axes, const std::vector<Line>& lines, int64_t out,
             const std::vector<Stretch>& inner, RowVisitor row) {
  const SweepAxis& axis = axes[0];
  if (axes.size() == 1) {
    std::vector<Stretch> stretches;
    stretches.reserve(lines.size() * inner.size());
    for (const Line& line : lines) {
      for (const Stretch& s : inner) {
        stretches.push_back({line.tap * axis.taps + s.tap, line.in * axis.in + s.in,
                             out * axis.out + s.out, s.count, s.step});
      }
    }
    return row(stretches);
  }
  std::vector<Line> deeper;
  for (int64_t o = 0; o < axis.out; ++o) {
    deeper.clear();
    for (const Line& line : lines) {
      int64_t in = o * axis.step - axis.before;
      for (int64_t tap = 0; tap < axis.taps && in < axis.in; ++tap, in += axis.spacing) {
        if (in >= 0) deeper.push_back({line.tap * axis.taps + tap, line.in * axis.in + in});
      }
    }
    Descend(axes.subspan(1), deeper, out * axis.out + o, inner, row);
  }
}

}  // namespace

void Sweep(absl::Span<const SweepAxis> axes, RowVisitor row) {
  Descend(axes, {Line{}}, 0, InnerStretches(axes.back()), row);
}

SweepSizes::SweepSizes(absl::Span<const SweepAxis> axes) {
  for (const SweepAxis& axis : axes) {
    in *= axis.in;
    out *= axis.out;
    taps *= axis.taps;
  }
}

}  // namespace opdiff::kernels
