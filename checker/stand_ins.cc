#include "checker/stand_ins.h"

#include <array>

#include "core/recipe.h"
#include "ops/control/operators.h"
#include "ops/outline.h"

namespace opdiff {

Tensor StandIn(const TensorType& type) {
  constexpr std::array<double, 8> kNumbers = {0, 1, -1, 2, -2, 3, -3, 4};
  constexpr std::array<double, 8> kIndices = {0, 0, 1, 0, 1, 0, 1, 1};
  const Tensor values =
      Tensor::FromFloats(type.dtype, {kNumbers.size()}, IsFloat(type.dtype) ? kNumbers : kIndices);
  return Tensor::FromRecipe(type.dims, {values, static_cast<uint64_t>(ElementCount(type.dims))});
}

std::optional<Evaluator> StandInValues(const Case& c) {
  if (HasControlFlow(c) || !CheckWiring(c).ok()) return std::nullopt;
  Outliner outliner;
  outliner.DefineLeaves(c);
  for (const Node& node : c.nodes) {
    if (!outliner.Run(node, c.opsets.at(node.domain)).ok()) return std::nullopt;
  }
  if (LeafElements(c) + outliner.elements() > kMaxRegeneratedElements ||
      outliner.work() > kMaxRegeneratedWork) {
    return std::nullopt;
  }
  Evaluator values = outliner.values();
  for (const Node& node : c.nodes) {
    for (const std::string& name : node.outputs) {
      if (outliner.IsComputed(name)) continue;
      values.Define(name, StandIn(values.Find(name)->nominal().type()));
    }
  }
  return values;
}

}  // namespace opdiff
