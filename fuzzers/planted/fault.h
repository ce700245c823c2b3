// Faults planted in a test backend, to show that campaigns find them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ops/call.h"

namespace opdiff::planted {

struct Fault {
  std::string name;
  // The operator that it is in.
  std::string op;
  // Computes a node of that operator, rightly unless the node triggers the fault.
  std::function<absl::Status(const Call&, absl::Span<Tensor> outputs)> run;
};

// `const RegisterFaults kFaults({{"name", "Op", Run}, …});`
struct RegisterFaults {
  explicit RegisterFaults(const std::vector<Fault>& faults);
};

const std::vector<Fault>& Faults();

// Runs the right kernel with other attributes. The outputs keep their shapes, or stay zero.
absl::Status RunWith(const Call& call, const Attributes& changed, absl::Span<Tensor> outputs);

}  // namespace opdiff::planted
