#include "ops/draw/hints.h"

#include <algorithm>
#include <cmath>

#include "core/narrow.h"
#include "core/recipe.h"

namespace opdiff {

Hints HintsFor(const Case& c, size_t index, const Evaluator& values) {
  const Node& node = c.nodes[index];
  const Schema& schema = **FindOperator(node.domain, node.op)->SchemaAt(c.opsets.at(node.domain));
  Hints hints{.attributes = node.attributes, .outputs = node.outputs, .complete = true};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::string& name = node.inputs[i];
    std::optional<InputHint>& hint = hints.inputs.emplace_back();
    if (name.empty()) continue;
    const Tensor& tensor = values.Find(name)->nominal();
    const bool constant =
        std::ranges::find(c.constants, name, &NamedTensor::name) != c.constants.end();
    hint = {schema.Input(i)->name, name, tensor.dtype(), tensor.dims(), tensor, constant};
  }
  return hints;
}

Tensor Refit(const Tensor& tensor, const TensorType& type) {
  if (tensor.type() == type) return tensor;
  if (const Recipe* recipe = tensor.recipe()) {
    Recipe converted = *recipe;
    converted.values = Refit(recipe->values, {type.dtype, recipe->values.dims()});
    return Tensor::FromRecipe(type.dims, std::move(converted));
  }
  Tensor fitted(type);
  for (int64_t i = 0; i < fitted.size() && tensor.size() > 0; ++i) {
    int64_t source = i % tensor.size();
    if (tensor.rank() == fitted.rank()) {
      source = 0;
      for (int64_t axis = tensor.rank() - 1, rest = i, stride = 1; axis >= 0; --axis) {
        source += rest % type.dims[axis] % tensor.dim(axis) * stride;
        rest /= type.dims[axis];
        stride *= tensor.dim(axis);
      }
    }
    if (kNarrowFloats.contains(type.dtype)) {
      const double value = tensor.Float(source);
      fitted.MutableElements<uint8_t>()[i] =
          NarrowFloatOf(type.dtype).Encode(value, /*saturate=*/std::isfinite(value));
    } else if ((kFloats | kNarrowFloats).contains(tensor.dtype())) {
      fitted.SetFloat(i, tensor.Float(source));
    } else if (IsFloat(type.dtype)) {
      fitted.SetInt(i, tensor.Int(source));
    } else {
      fitted.SetInt(i, std::clamp(tensor.Int(source), MinValue(type.dtype), MaxValue(type.dtype)));
    }
  }
  return fitted;
}

}  // namespace opdiff
