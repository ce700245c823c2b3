#include "kernels/strided_copy.h"

#include <cstddef>
#include <cstring>
#include <vector>

namespace opdiff::kernels {
namespace {

// One loop of the copy. Strides are in bytes.
struct Loop {
  int64_t count;
  int64_t from_stride;
  int64_t to_stride;
};

template <int kSize>
void CopyLoops(absl::Span<const Loop> loops, const std::byte* from, std::byte* to) {
  const Loop loop = loops.front();
  if (loops.size() > 1) {
    for (int64_t i = 0; i < loop.count; ++i) {
      CopyLoops<kSize>(loops.subspan(1), from + i * loop.from_stride, to + i * loop.to_stride);
    }
  } else if (loop.from_stride == kSize && loop.to_stride == kSize) {
    std::memcpy(to, from, loop.count * kSize);
  } else {
    for (int64_t i = 0; i < loop.count; ++i) {
      std::memcpy(to + i * loop.to_stride, from + i * loop.from_stride, kSize);
    }
  }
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

  const auto copy = size == 1   ? CopyLoops<1>
                    : size == 2 ? CopyLoops<2>
                    : size == 4 ? CopyLoops<4>
                                : CopyLoops<8>;
  copy(loops, from.Elements<std::byte>().data() + source.offset * size,
       to.MutableElements<std::byte>().data() + target.offset * size);
}

}  // namespace opdiff::kernels
