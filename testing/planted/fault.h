// Faults planted in a test backend, to show that campaigns find them.
#pragma once

#include <string>
#include <vector>

#include "testing/planted/site.h"

namespace opdiff::planted {

struct Fault {
  std::string name;
  // The category of the fault, such as "tail". The benchmark leaves out "gross" ones.
  std::string kind;
  // The operator that it is in.
  std::string op;
  // Changes the outputs of a node that triggers the fault, and leaves those of any other alone.
  void (*spoil)(Site&) = nullptr;
  // For a fault in a fused pair, the operator of the first node.
  std::string producer;
};

// `const RegisterFaults kFaults({{"name", "kind", "Op", Spoil}, …});`
struct RegisterFaults {
  explicit RegisterFaults(const std::vector<Fault>& faults);
};

const std::vector<Fault>& Faults();

// Whether it needs a size or a session. Such a fault follows the kind of the public report that its
// comment links to, though often in another operator or at a smaller size. It is given only nodes
// of the ONNX and Microsoft domains whose first input and output are not empty.
bool IsProductionFault(const Fault& fault);

}  // namespace opdiff::planted
