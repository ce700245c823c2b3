#include "kernels/gather.h"

#include <algorithm>
#include <cstring>

#include "hwy/cache_control.h"
#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gather.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <size_t kBytes>
void GatherElements(const std::byte* from, const int32_t* indices, size_t count, std::byte* to) {
  HWY_UNROLL(4)
  for (size_t i = 0; i < count; ++i)
    std::memcpy(to + i * kBytes, from + indices[i] * kBytes, kBytes);
}

void GatherSome(const std::byte* from, size_t row_bytes, const int32_t* indices, size_t count,
                std::byte* to) {
  // The gather instructions are no faster than this, and on many processors slower.
  if (row_bytes == 1) return GatherElements<1>(from, indices, count, to);
  if (row_bytes == 2) return GatherElements<2>(from, indices, count, to);
  if (row_bytes == 4) return GatherElements<4>(from, indices, count, to);
  if (row_bytes == 8) return GatherElements<8>(from, indices, count, to);
  constexpr size_t kAhead = 12;
  for (size_t i = 0; i < count; ++i) {
    const std::byte* soon = from + indices[std::min(i + kAhead, count - 1)] * row_bytes;
    hwy::Prefetch(soon);
    hwy::Prefetch(soon + row_bytes / 2);
    hwy::Prefetch(soon + row_bytes - 1);
    CopyBytes(from + indices[i] * row_bytes, row_bytes, to + i * row_bytes);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(GatherSome);

void GatherRows(absl::Span<const std::byte> from, size_t length, size_t row_bytes,
                absl::Span<const int32_t> indices, absl::Span<std::byte> to, bool batched) {
  if (to.empty()) return;
  const size_t blocks = from.size() / (length * row_bytes);
  const size_t picks = batched ? indices.size() / blocks : indices.size();
  ParallelFor(blocks * picks, CeilDiv(row_bytes, 4), [&](size_t begin, size_t end) {
    for (size_t count = 0; begin < end; begin += count) {
      count = std::min(end - begin, picks - begin % picks);
      OPDIFF_DISPATCH(GatherSome)(&from[begin / picks * length * row_bytes], row_bytes,
                                  &indices[batched ? begin : begin % picks], count,
                                  &to[begin * row_bytes]);
    }
  });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
