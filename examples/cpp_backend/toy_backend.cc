// A runtime with three operators, one of which has a planted bug.
#include <algorithm>
#include <cmath>

#include "backends/kit.h"
#include "ops/evaluate.h"

namespace {

constexpr size_t kLanes = 8;

// Works as vector code does: whole blocks, and then the elements that are left.
void Relu(absl::Span<const float> x, absl::Span<float> y) {
  size_t i = 0;
  for (; i + kLanes <= x.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) y[i + lane] = std::max(x[i + lane], 0.0f);
  }
  // The planted bug: after a block, one element is skipped.
  if (i > 0) ++i;
  for (; i < x.size(); ++i) y[i] = std::max(x[i], 0.0f);
}

absl::Status RunNode(const opdiff::Call& call, absl::Span<opdiff::Tensor> outputs) {
  const std::string& op = call.node().op;
  const absl::Span<const float> x = call.Input(0).Elements<float>();
  const absl::Span<float> y = outputs[0].MutableElements<float>();
  if (op == "Abs") {
    std::ranges::transform(x, y.begin(), [](float value) { return std::abs(value); });
  } else if (op == "Neg") {
    std::ranges::transform(x, y.begin(), [](float value) { return -value; });
  } else if (op == "Relu") {
    Relu(x, y);
  } else {
    return opdiff::Unsupported("no kernel for ", op);
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  // Interpret walks the graph and allocates each node's outputs. A real runtime has its own way.
  return opdiff::ServeBackend({.name = "toy",
                               .version = "1.0",
                               .operators = {"Abs", "Neg", "Relu"},
                               .dtypes = {opdiff::DType::kFloat32}},
                              [](const opdiff::Case& c) { return opdiff::Interpret(c, RunNode); });
}
