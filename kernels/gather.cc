#include "kernels/gather.h"

#include <cstring>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gather.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void GatherWords(const uint32_t* from, const int32_t* indices, size_t count, uint32_t* to) {
  const hn::ScalableTag<uint32_t> d;
  const hn::RebindToSigned<decltype(d)> di;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    // Lanes past the end hold index 0, which every block has.
    const auto lanes = hn::LoadN(di, indices + i, count - i);
    hn::StoreN(hn::GatherIndex(d, from, lanes), d, to + i, count - i);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(GatherWords);

void GatherRows(absl::Span<const std::byte> from, size_t length, size_t row_bytes,
                absl::Span<const int32_t> indices, absl::Span<std::byte> to) {
  if (to.empty()) return;
  std::byte* next = to.data();
  for (const std::byte* block = from.begin(); block != from.end(); block += length * row_bytes) {
    if (row_bytes == sizeof(uint32_t)) {
      OPDIFF_DISPATCH(GatherWords)(reinterpret_cast<const uint32_t*>(block), indices.data(),
                                   indices.size(), reinterpret_cast<uint32_t*>(next));
    } else {
      for (size_t i = 0; i < indices.size(); ++i) {
        std::memcpy(next + i * row_bytes, block + indices[i] * row_bytes, row_bytes);
      }
    }
    next += indices.size() * row_bytes;
  }
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
