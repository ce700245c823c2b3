#include "kernels/strided_copy.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "kernels/fill.h"
#include "kernels/parallel.h"
#include "kernels/transpose.h"

namespace opdiff::kernels {
namespace {

constexpr int64_t kShortLoop = 8;

// One loop of the copy. Strides are in bytes.
struct Loop {
  int64_t count;
  int64_t from_stride;
  int64_t to_stride;
};

// Whether the last two loops read along one axis and write along the other.
bool Transposes(absl::Span<const Loop> loops, int size) {
  return loops.size() == 2 && loops[0].from_stride == size && loops[1].to_stride == size &&
         loops[1].from_stride != size;
}

template <int kSize>
void CopyLoops(absl::Span<const Loop> loops, const std::byte* from, std::byte* to) {
  const Loop loop = loops.front();
  if (Transposes(loops, kSize)) {
    TransposeMatrix(kSize, loops[1].count, loop.count, from, loops[1].from_stride, to,
                    loop.to_stride);
  } else if (loops.size() > 1) {
    for (int64_t i = 0; i < loop.count; ++i) {
      CopyLoops<kSize>(loops.subspan(1), from + i * loop.from_stride, to + i * loop.to_stride);
    }
  } else if (loop.from_stride == kSize && loop.to_stride == kSize) {
    std::memcpy(to, from, loop.count * kSize);
  } else if (loop.from_stride == 0 && loop.to_stride == kSize && loop.count >= kShortLoop) {
    Fill({reinterpret_cast<const char*>(from), kSize},
         {to, static_cast<size_t>(loop.count * kSize)});
  } else {
#pragma clang loop unroll_count(4)
    for (int64_t i = 0; i < loop.count; ++i) {
      std::memcpy(to + i * loop.to_stride, from + i * loop.from_stride, kSize);
    }
  }
}

// Any order copies the same elements. This one ends in a transposition where there is one, and else
// in a loop that is long enough to repay its start.
void Reorder(std::vector<Loop>& loops, int size) {
  if (loops.size() < 2) return;
  const auto move_inward = [&](int64_t Loop::* stride, int64_t place) {
    const auto found = std::ranges::find(loops, size, stride);
    if (found >= loops.begin() + place + 1 || found->count < kShortLoop) return;
    std::rotate(found, found + 1, loops.begin() + place + 1);
  };
  move_inward(&Loop::to_stride, std::ssize(loops) - 1);
  if (loops.back().from_stride != size) move_inward(&Loop::from_stride, std::ssize(loops) - 2);
  Loop& outer = loops[loops.size() - 2];
  if (loops.back().count < 4 && outer.count > loops.back().count) std::swap(outer, loops.back());
}

}  // namespace

Layout DenseLayout(const Dims& dims) {
  Layout layout{.strides = Dims(dims.size())};
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    layout.strides[axis] = stride;
    stride *= dims[axis];
  }
  return layout;
}

void StridedCopy(const Dims& extents, const Tensor& from, const Layout& source, Tensor& to,
                 const Layout& target) {
  const int size = SizeOf(from.dtype());
  std::vector<Loop> loops;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 0) return;
    if (extents[axis] == 1) continue;
    Loop loop{extents[axis], source.strides[axis] * size, target.strides[axis] * size};
    // Two loops that together walk evenly on both sides are one longer loop.
    if (!loops.empty() && loops.back().from_stride == loop.count * loop.from_stride &&
        loops.back().to_stride == loop.count * loop.to_stride) {
      loop.count *= loops.back().count;
      loops.pop_back();
    }
    loops.push_back(loop);
  }
  if (loops.empty()) loops.push_back({1, size, size});
  Reorder(loops, size);

  const auto copy = size == 1   ? CopyLoops<1>
                    : size == 2 ? CopyLoops<2>
                    : size == 4 ? CopyLoops<4>
                                : CopyLoops<8>;
  const std::byte* in = from.Elements<std::byte>().data() + source.offset * size;
  std::byte* out = to.MutableElements<std::byte>().data() + target.offset * size;
  ParallelFor(loops[0].count, ElementCount(extents) / loops[0].count,
              [&](int64_t begin, int64_t end) {
                std::vector<Loop> share = loops;
                share[0].count = end - begin;
                copy(share, in + begin * loops[0].from_stride, out + begin * loops[0].to_stride);
              });
}

}  // namespace opdiff::kernels
