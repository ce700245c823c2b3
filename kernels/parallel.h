// How a kernel divides its work: among threads, and into blocks that suit the caches.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"

namespace hwy {
class ThreadPool;
}

namespace opdiff::kernels {

// Highway's thread pool, started when a tensor first needs it. It serves one kernel at a time, and
// the others meanwhile do without.
class Threads {
 public:
  // The caller's thread is one of `count`. Threads that `spin` answer sooner, and never rest.
  explicit Threads(int count, bool spin = false);
  ~Threads();

  int count() const { return count_; }

  // Returns false, and runs nothing, if they are busy.
  bool TryRun(int64_t tasks, absl::FunctionRef<void(int64_t)> task);

 private:
  const int count_;
  const bool spin_;
  std::mutex mutex_;
  std::unique_ptr<hwy::ThreadPool> pool_;
};

struct Schedule {
  // Null for the caller's alone.
  Threads* threads = nullptr;
  // Makes every block and threshold tiny, so that a fuzzer's small cases take the paths of large
  // ones.
  bool tiny = false;
};

// Holds for the kernels that this thread calls.
class ScopedSchedule {
 public:
  explicit ScopedSchedule(Schedule schedule);
  ~ScopedSchedule();
  ScopedSchedule(const ScopedSchedule&) = delete;

 private:
  Schedule previous_;
};

// A block size or a threshold, by the current schedule.
int64_t Tuned(int64_t usual, int64_t tiny);

int ThreadCount();

// Calls `body` on ranges that make up [0, count), at most one for each thread. `cost` is roughly
// how many elements an item touches. Inside a divided call there is only one thread.
void ParallelFor(int64_t count, int64_t cost,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> body);

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace opdiff::kernels
