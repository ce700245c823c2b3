// The three that are timed, each with all that it can prepare prepared.
#pragma once

#include <functional>
#include <vector>

#include "benchmarks/speed/workloads.h"
#include "core/status.h"

namespace opdiff::bench {

struct Contender {
  // Allocates the outputs, computes them, and frees them.
  std::function<void()> run;
  // Of one such run.
  std::vector<Tensor> outputs;
};

// The case outlives each of them.
absl::StatusOr<Contender> Highway(const Case& c, int threads, bool reuse_memory = true);
absl::StatusOr<Contender> OnnxRuntime(const Workload& workload, const Case& c, int threads);
absl::StatusOr<Contender> Torch(const Workload& workload, const Case& c, int threads);

}  // namespace opdiff::bench
