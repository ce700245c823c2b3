// A runtime with three operators, which loads a model once and runs it on each feed.
#include "backends/kit.h"
#include "ops/evaluate.h"
#include "toy_kernels.h"

namespace {

absl::Status RunNode(const opdiff::Call& call, absl::Span<opdiff::Tensor> outputs) {
  const std::string& op = call.node().op;
  const absl::Span<const float> x = call.Input(0).Elements<float>();
  const absl::Span<float> y = outputs[0].MutableElements<float>();
  if (op == "Abs") {
    toy::Abs(x.data(), y.data(), x.size());
  } else if (op == "Neg") {
    toy::Neg(x.data(), y.data(), x.size());
  } else if (op == "Relu") {
    toy::Relu(x.data(), y.data(), x.size());
  } else {
    return opdiff::Unsupported("no kernel for ", op);
  }
  return absl::OkStatus();
}

// A real runtime would compile the model here. Interpret walks the graph and allocates the outputs.
absl::StatusOr<opdiff::FeedRunner> Load(const opdiff::Case& model) {
  return [c = model](const opdiff::Feed& feed) mutable {
    c.inputs = feed;
    return opdiff::Interpret(c, RunNode);
  };
}

}  // namespace

int main() {
  return opdiff::ServeLoader({.name = "toy",
                              .version = "1.0",
                              .operators = {"Abs", "Neg", "Relu"},
                              .dtypes = {opdiff::DType::kFloat32}},
                             Load);
}
