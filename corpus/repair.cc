#include "corpus/repair.h"

#include <algorithm>

#include "ops/evaluate.h"

namespace opdiff {
namespace {

bool Rounds(const Node& node) {
  return node.domain == kOnnxDomain && node.inputs.size() == 1 && !node.inputs[0].empty() &&
         (node.op == "Floor" || node.op == "Ceil" || node.op == "Round");
}

}  // namespace

void RepairIntegerRounding(Case& c) {
  if (std::ranges::none_of(c.nodes, Rounds)) return;
  // Only running the graph tells the type of a computed value.
  Evaluator values;
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) values.Define(leaf.name, leaf.tensor);
  }
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    Node& node = c.nodes[i];
    if (Rounds(node)) {
      const DType dtype = values.Find(node.inputs[0])->dtype();
      if (kIntegers.contains(dtype)) {
        c.notes.push_back(absl::StrCat(NodePlace(c, i), ": ONNX does not allow ", node.op, " on ",
                                       Name(dtype), "; read as Identity"));
        node.op = "Identity";
      }
    }
    if (!values.Run(node, c.opsets.at(node.domain)).ok()) return;
  }
}

}  // namespace opdiff
