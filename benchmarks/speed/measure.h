// Clocks, scales and the machine's limits.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace opdiff::bench {

// The shortest of the runs that fit in `budget`, and of at least five. Other work on the machine
// only ever adds time.
double Microseconds(absl::FunctionRef<void()> run, absl::Duration budget);

// The mean of such runs, for when other work is part of what is measured.
double MeanMicroseconds(absl::FunctionRef<void()> run, absl::Duration budget);

// Keeps this process, and the threads that it starts from now on, on so many of its cores.
void KeepToCores(int count);

// While it exists, another process on the same cores does nothing but compute.
class BusyNeighbour {
 public:
  BusyNeighbour();
  ~BusyNeighbour();
  BusyNeighbour(const BusyNeighbour&) = delete;

 private:
  const pid_t process_;
};

// The most that `run` has allocated with `new` at one time.
int64_t PeakBytes(absl::FunctionRef<void()> run);

double CopyMicroseconds(int64_t bytes, int threads, absl::Duration budget);

// Of float32 on one core, from a product of tiles that stays in the first-level cache.
double MultiplyAddsPerMicrosecond();

}  // namespace opdiff::bench
