#include "benchmarks/speed/measure.h"

#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <new>
#include <vector>

#include "absl/log/check.h"
#include "absl/time/clock.h"
#include "core/tensor.h"
#include "kernels/parallel.h"
#include "kernels/threads.h"
#include "kernels/tiles.h"

namespace {

std::atomic<bool> weighing = false;
std::atomic<int64_t> held = 0;
std::atomic<int64_t> peak = 0;

void* Weighed(void* block, int sign) {
  if (!weighing.load(std::memory_order_relaxed)) return block;
  const int64_t now = held += sign * static_cast<int64_t>(malloc_usable_size(block));
  for (int64_t most = peak; most < now && !peak.compare_exchange_weak(most, now);) continue;
  return block;
}

}  // namespace

// The library's other forms call these.
void* operator new(size_t bytes) { return Weighed(std::malloc(bytes), 1); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Weighed(memalign(static_cast<size_t>(alignment), bytes), 1);
}
void operator delete(void* block) noexcept { std::free(Weighed(block, -1)); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(Weighed(block, -1)); }

namespace opdiff::bench {

double Microseconds(absl::FunctionRef<void()> run, absl::Duration budget) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + absl::ToChronoNanoseconds(budget);
  double least = INFINITY;
  for (int runs = 0; runs < 5 || Clock::now() < end; ++runs) {
    const Clock::time_point start = Clock::now();
    run();
    least =
        std::min(least, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  return least;
}

double MeanMicroseconds(absl::FunctionRef<void()> run, absl::Duration budget) {
  const absl::Time start = absl::Now();
  int runs = 0;
  for (; runs < 5 || absl::Now() < start + budget; ++runs) run();
  return absl::ToDoubleMicroseconds(absl::Now() - start) / runs;
}

void KeepToCores(int count) {
  cpu_set_t cores;
  PCHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > count; --core) CPU_CLR(core, &cores);
  PCHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

BusyNeighbour::BusyNeighbour() : process_(fork()) {
  PCHECK(process_ >= 0);
  if (process_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (std::atomic<uint64_t> count = 0;;) ++count;
}

BusyNeighbour::~BusyNeighbour() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

int64_t PeakBytes(absl::FunctionRef<void()> run) {
  held = peak = 0;
  weighing = true;
  run();
  weighing = false;
  return peak;
}

double CopyMicroseconds(int64_t bytes, int threads, absl::Duration budget) {
  const std::vector<char> from(bytes, 1);
  std::vector<char> to(bytes);
  kernels::Threads pool(threads);
  const kernels::ScopedSchedule schedule({&pool});
  const auto copy = [&](int64_t begin, int64_t end) {
    std::memcpy(&to[begin], &from[begin], end - begin);
  };
  return Microseconds([&] { kernels::ParallelFor(bytes, 1, copy); }, budget);
}

double MultiplyAddsPerMicrosecond() {
  constexpr int64_t kDepth = 512;
  constexpr int64_t kColumns = 512;
  const Tensor operand(DType::kFloat32, {kernels::kTileRows, kDepth});
  Tensor y(DType::kFloat32, {kernels::kTileRows, kColumns});
  const std::vector<int32_t> same_row(kDepth);
  const kernels::TileProduct product{.dtype = y.dtype(),
                                     .rows = kernels::kTileRows,
                                     .columns = kColumns,
                                     .a = operand.Elements<std::byte>().data(),
                                     .a_pitch = kDepth,
                                     .b = operand.Elements<std::byte>().data(),
                                     .b_pitch = 0,
                                     .b_rows = same_row,
                                     .y = y.MutableElements<std::byte>().data(),
                                     .y_pitch = kColumns};
  return static_cast<double>(y.size() * kDepth) /
         Microseconds([&] { kernels::MultiplyTiles(product); }, absl::Milliseconds(100));
}

}  // namespace opdiff::bench
