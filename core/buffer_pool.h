// Lets the runs of one model use the same memory. malloc returns large blocks to the system, and
// every run would pay for fresh pages.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace opdiff {

// Thread-safe. A buffer serves only requests of its exact size.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(size_t most_idle_bytes = size_t{256} << 20)
      : most_idle_bytes_(most_idle_bytes) {}
  ~BufferPool() { FreeIdle(); }

  // Aligned to 64 bytes. The buffer may outlive the pool.
  std::shared_ptr<std::byte[]> Allocate(size_t bytes);

  size_t idle_bytes() const { return idle_bytes_; }

 private:
  void Keep(std::byte* data, size_t bytes);
  void FreeIdle();

  const size_t most_idle_bytes_;
  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<std::byte*>> idle_;
  std::atomic<size_t> idle_bytes_ = 0;
};

// While it lives, this thread's large tensors come from the pool, unless that is null. It does
// nothing under AddressSanitizer, from which reuse would hide a use after free.
class ScopedBufferPool {
 public:
  explicit ScopedBufferPool(BufferPool* pool);
  ~ScopedBufferPool();
  ScopedBufferPool(const ScopedBufferPool&) = delete;

  // For Tensor: a buffer aligned to 64 bytes, from this thread's pool if it has one.
  static std::shared_ptr<std::byte[]> Allocate(size_t bytes);

 private:
  BufferPool* const outer_;
};

}  // namespace opdiff
