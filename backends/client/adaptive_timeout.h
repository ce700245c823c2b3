// Chooses timeouts and batch sizes from how fast a backend has answered so far. Thread-safe.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace opdiff {

class AdaptiveTimeout {
 public:
  // `timeout` is the longest wait for any call.
  explicit AdaptiveTimeout(absl::Duration timeout) : timeout_(timeout) {}

  // Timeout for a batch. If it expires, the cases are retried, not reported, and in the end each
  // gets the whole timeout. So a hang costs little more than one timeout.
  absl::Duration Patience(size_t cases) const {
    const absl::MutexLock lock(mutex_);
    if (answered_ == 0) return timeout_ / 10;
    return std::clamp(spent_ / answered_ * cases * kMargin, timeout_ / 50, timeout_);
  }

  // Whether so many cases can be expected back well within the timeout.
  bool Fits(size_t cases) const {
    const absl::MutexLock lock(mutex_);
    // Until its speed is known, batches grow from a few cases.
    if (cases > kFirstBatch * (answered_ + 1)) return false;
    return spent_ * cases * kBatchesPerTimeout <= timeout_ * answered_;
  }

  void Learn(size_t cases, absl::Duration spent) {
    const absl::MutexLock lock(mutex_);
    answered_ += cases;
    spent_ += spent;
  }

 private:
  // A batch may take this many times as long as the mean so far predicts.
  static constexpr int kMargin = 20;
  static constexpr int kFirstBatch = 4;
  static constexpr int kBatchesPerTimeout = 4;

  const absl::Duration timeout_;
  mutable absl::Mutex mutex_;
  int64_t answered_ = 0;
  absl::Duration spent_;
};

}  // namespace opdiff
