#include "kernels/fill.h"

#include <cstdint>
#include <cstring>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fill.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void FillPattern(uint64_t pattern, uint8_t* to, size_t count) {
  const hn::ScalableTag<uint8_t> d;
  const auto bytes = hn::BitCast(d, hn::Set(hn::ScalableTag<uint64_t>(), pattern));
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) hn::StoreU(bytes, d, to + i);
  hn::StoreN(bytes, d, to + i, count - i);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(FillPattern);

void Fill(std::string_view element, absl::Span<std::byte> to) {
  uint64_t pattern = 0;
  for (size_t offset = 0; offset < sizeof(pattern); offset += element.size()) {
    std::memcpy(reinterpret_cast<char*>(&pattern) + offset, element.data(), element.size());
  }
  OPDIFF_DISPATCH(FillPattern)(pattern, reinterpret_cast<uint8_t*>(to.data()), to.size());
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
