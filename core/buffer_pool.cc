#include "core/buffer_pool.h"

#include <new>
#include <utility>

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
            const std::shared_ptr<BufferPool> pool = owner.lock();
            pool != nullptr&& bytes <= kMostIdleBytes ? pool->Keep(used, bytes) : Delete(used);
          }};
}

void BufferPool::Keep(std::byte* data, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (idle_bytes_ + bytes > kMostIdleBytes) FreeIdle();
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

ScopedBufferPool::ScopedBufferPool(BufferPool* pool) : outer_(std::exchange(current, pool)) {}
ScopedBufferPool::~ScopedBufferPool() { current = outer_; }

std::shared_ptr<std::byte[]> ScopedBufferPool::Allocate(size_t bytes) {
  return current != nullptr ? current->Allocate(bytes)
                            : std::shared_ptr<std::byte[]>(New(bytes), Delete);
}

}  // namespace opdiff
