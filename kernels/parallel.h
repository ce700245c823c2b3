// How a kernel divides its work: among threads, and into blocks that suit the caches.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace opdiff::kernels {

class Threads;

struct Schedule {
  // Null to run on the caller's thread alone.
  Threads* threads = nullptr;
  // Makes every block and threshold tiny, so that a fuzzer's small cases take the paths of large
  // ones.
  bool tiny = false;
};

// While it exists, sets the schedule of the kernels that this thread calls.
class ScopedSchedule {
 public:
  explicit ScopedSchedule(Schedule schedule);
  ~ScopedSchedule();
  ScopedSchedule(const ScopedSchedule&) = delete;

 private:
  Schedule previous_;
};

// Picks a block size or a threshold: `tiny` if the current schedule is tiny, and else `usual`.
int64_t Tuned(int64_t usual, int64_t tiny);

int ThreadCount();

// Calls `body` on ranges that make up [0, count), at most one for each thread. `cost` is roughly
// how many elements an item touches. Inside a divided call there is only one thread.
void ParallelFor(int64_t count, int64_t cost,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> body);

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace opdiff::kernels
