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
  // One node. Weights and parameters are constants, which a runtime may prepare.
  std::function<Case()> make;
  // The same as a PyTorch user would write it, on the node's operands.
  std::function<aten::Values(const aten::Values&)> torch;
  // Where those, and not memory, are its limit.
  int64_t multiply_adds = 0;
};

std::vector<Workload> Workloads();

}  // namespace opdiff::bench
