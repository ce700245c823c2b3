// Buffers with known bytes in and around them, so that a fault with memory repeats and can be
// named.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace opdiff {

struct Fills {
  // What a new buffer holds. The usual byte gives 1.5e16 as a float32.
  uint8_t fresh = 0x5A;
  // What lies on both sides of it. The usual byte gives NaN, which shows even at a weight of zero.
  uint8_t border = 0xFF;
};

// How the report of a changed border begins, here and in the Python kit.
inline constexpr std::string_view kStrayWrite = "out-of-bounds write";

// Has glibc's malloc fill new blocks from now on, except small ones that it has cached.
void FillMalloc(uint8_t fresh);

// An allocator. Thread-safe.
class FilledMemory {
 public:
  explicit FilledMemory(Fills fills = {}) : fills_(fills) {}

  // For the buffers that are allocated from now on.
  void SetFills(Fills fills);

  // Aligned to 64 bytes. Throws std::bad_alloc.
  void* Allocate(size_t bytes);

  // Returns false if a border of the buffer was written to.
  bool Free(void* data);

  // Describes a write to a border of any buffer so far, freed or not. Empty if there was none.
  std::string StrayWrite();

 private:
  struct Buffer {
    size_t bytes;
    uint8_t border;
  };

  bool CheckBorders(const void* data, const Buffer& buffer);

  std::mutex mutex_;
  Fills fills_;
  // Kept apart from the buffers, where a stray write cannot change it.
  std::unordered_map<const void*, Buffer> live_;
  std::string stray_write_;
};

// While it lives, each new Tensor of this thread lies in filled memory. It does nothing under
// AddressSanitizer, from which borders would hide a fault.
class ScopedFilledTensors {
 public:
  explicit ScopedFilledTensors(Fills fills);
  ~ScopedFilledTensors();
  ScopedFilledTensors(const ScopedFilledTensors&) = delete;
  ScopedFilledTensors& operator=(const ScopedFilledTensors&) = delete;

  std::string StrayWrite() const { return memory_->StrayWrite(); }

  // For Tensor: whether this thread has a scope, and a buffer from it, which may outlive it.
  static bool Active();
  static std::shared_ptr<std::byte[]> Allocate(size_t bytes);

 private:
  const std::shared_ptr<FilledMemory> memory_;
  const ScopedFilledTensors* const outer_;
};

}  // namespace opdiff
