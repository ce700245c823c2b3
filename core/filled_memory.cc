#include "core/filled_memory.h"

#include <malloc.h>

#include <cstring>
#include <limits>
#include <new>

#include "absl/strings/str_cat.h"

// Null unless the program has AddressSanitizer.
extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(bugprone-reserved-identifier)

namespace opdiff {
namespace {

constexpr size_t kBorderBytes = 256;
constexpr std::align_val_t kAlignment{64};

thread_local const ScopedFilledTensors* current = nullptr;

bool Holds(const uint8_t* border, uint8_t fill) {
  return border[0] == fill && std::memcmp(border, border + 1, kBorderBytes - 1) == 0;
}

}  // namespace

// glibc fills with the complement of the low byte, and takes 0 to mean no filling.
void FillMalloc(uint8_t fresh) { mallopt(M_PERTURB, 0x100 | (fresh ^ 0xFF)); }

void FilledMemory::SetFills(Fills fills) {
  const std::lock_guard lock(mutex_);
  fills_ = fills;
}

void* FilledMemory::Allocate(size_t bytes) {
  if (bytes > std::numeric_limits<size_t>::max() / 2) throw std::bad_alloc();
  uint8_t* data =
      static_cast<uint8_t*>(operator new(bytes + 2 * kBorderBytes, kAlignment)) + kBorderBytes;
  const std::lock_guard lock(mutex_);
  std::memset(data - kBorderBytes, fills_.border, kBorderBytes);
  std::memset(data, fills_.fresh, bytes);
  std::memset(data + bytes, fills_.border, kBorderBytes);
  live_[data] = {bytes, fills_.border};
  return data;
}

bool FilledMemory::Free(void* data) {
  if (data == nullptr) return true;
  const std::lock_guard lock(mutex_);
  const bool intact = CheckBorders(data, live_.at(data));
  live_.erase(data);
  // The write may have gone on into malloc's own records, so a damaged block is not given back.
  if (intact) operator delete(static_cast<uint8_t*>(data) - kBorderBytes, kAlignment);
  return intact;
}

std::string FilledMemory::StrayWrite() {
  const std::lock_guard lock(mutex_);
  for (const auto& [data, buffer] : live_) CheckBorders(data, buffer);
  return stray_write_;
}

bool FilledMemory::CheckBorders(const void* data, const Buffer& buffer) {
  const auto* start = static_cast<const uint8_t*>(data);
  const bool before = !Holds(start - kBorderBytes, buffer.border);
  if (!before && Holds(start + buffer.bytes, buffer.border)) return true;
  if (stray_write_.empty()) {
    stray_write_ = absl::StrCat(kStrayWrite, before ? " before the start" : " past the end",
                                " of a buffer of ", buffer.bytes, " bytes");
  }
  return false;
}

ScopedFilledTensors::ScopedFilledTensors(Fills fills)
    : memory_(std::make_shared<FilledMemory>(fills)), outer_(current) {
  if (&__asan_init == nullptr) current = this;
}

ScopedFilledTensors::~ScopedFilledTensors() { current = outer_; }

bool ScopedFilledTensors::Active() { return current != nullptr; }

std::shared_ptr<std::byte[]> ScopedFilledTensors::Allocate(size_t bytes) {
  return {static_cast<std::byte*>(current->memory_->Allocate(bytes)),
          [memory = current->memory_](std::byte* data) { memory->Free(data); }};
}

}  // namespace opdiff
