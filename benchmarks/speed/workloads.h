// What `./dev bench` times.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/torch/aten.h"
#include "core/case.h"

namespace opdiff::bench {

struct Workload {
  std::string name;
  // Weights and parameters are constants, which a runtime may prepare.
  std::function<Case()> make;
  // The same as a PyTorch user would write it, on the operands of the one node. Empty where ATen
  // has no such operator.
  std::function<aten::Values(const aten::Values&)> torch;
  // Where those, and not memory, are its limit.
  int64_t multiply_adds = 0;
  bool ort_runs_it = true;
  // That of a whole model.
  std::string file;
};

// Each is one node.
std::vector<Workload> Workloads();

// A folder of benchmarks/model_zoo.py.
absl::StatusOr<Workload> ModelWorkload(const std::string& folder);

}  // namespace opdiff::bench
