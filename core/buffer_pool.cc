#include "core/buffer_pool.h"

#include <new>

// Null unless the program has AddressSanitizer.
extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(bugprone-reserved-identifier)

namespace opdiff {
namespace {

constexpr std::align_val_t kLine{64};

thread_local BufferPool* current = nullptr;

std::byte* New(size_t bytes) { return static_cast<std::byte*>(operator new(bytes, kLine)); }
void Delete(std::byte* data) { operator delete(data, kLine); }

}  // namespace

std::shared_ptr<std::byte[]> BufferPool::Allocate(size_t bytes) {
  std::byte* data = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (const auto same = idle_.find(bytes); same != idle_.end() && !same->second.empty()) {
      data = same->second.back();
      same->second.pop_back();
      idle_bytes_ -= bytes;
    }
  }
  return {data != nullptr ? data : New(bytes), [owner = weak_from_this(), bytes](std::byte* used) {
            if (const std::shared_ptr<BufferPool> pool = owner.lock())
              return pool->Keep(used, bytes);
            Delete(used);
          }};
}

void BufferPool::Keep(std::byte* data, size_t bytes) {
  if (bytes > most_idle_bytes_) return Delete(data);
  const std::lock_guard lock(mutex_);
  if (idle_bytes_ + bytes > most_idle_bytes_) FreeIdle();
  idle_[bytes].push_back(data);
  idle_bytes_ += bytes;
}

void BufferPool::FreeIdle() {
  for (const auto& [bytes, buffers] : idle_) {
    for (std::byte* data : buffers) Delete(data);
  }
  idle_.clear();
  idle_bytes_ = 0;
}

ScopedBufferPool::ScopedBufferPool(BufferPool* pool) : outer_(current) {
  if (&__asan_init == nullptr) current = pool;
}
ScopedBufferPool::~ScopedBufferPool() { current = outer_; }

std::shared_ptr<std::byte[]> ScopedBufferPool::Allocate(size_t bytes) {
  return current != nullptr ? current->Allocate(bytes)
                            : std::shared_ptr<std::byte[]>(New(bytes), Delete);
}

}  // namespace opdiff
