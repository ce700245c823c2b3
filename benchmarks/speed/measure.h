// Clocks, scales and the machine's limits.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace opdiff::bench {

// The shortest of the runs that fit in `budget`, and of at least five. Other work on the machine
// only ever adds time.
double Microseconds(absl::FunctionRef<void()> run, absl::Duration budget);

// The most that `run` has allocated with `new` at one time.
int64_t PeakBytes(absl::FunctionRef<void()> run);

double CopyMicroseconds(int64_t bytes, int threads, absl::Duration budget);

// Of float32 on one core, from a product of tiles that stays in the first-level cache.
double MultiplyAddsPerMicrosecond();

}  // namespace opdiff::bench
