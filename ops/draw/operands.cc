// Draws of tensors, and their place in the graph.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/limits.h"
#include "core/recipe.h"
#include "ops/draw/draw.h"

namespace opdiff {
namespace {

// How often a draw that allows both kinds takes a narrow type, which most backends lack.
constexpr double kNarrowShare = 0.2;

// The tensor, with each element that is outside the set moved into it.
Tensor Within(const ValueSet& values, Tensor tensor) {
  if (values.Contains(tensor)) return tensor;
  if (tensor.recipe() != nullptr) {
    Recipe recipe = *tensor.recipe();
    recipe.values = Within(values, recipe.values);
    return Tensor::FromRecipe(tensor.dims(), std::move(recipe));
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.Float(i);
    if (!values.Contains(value)) tensor.SetFloat(i, values.Nearest(value));
  }
  return tensor;
}

}  // namespace

const InputHint* Draw::Hint(size_t index) const {
  return index < hints_.inputs.size() && hints_.inputs[index] ? &*hints_.inputs[index] : nullptr;
}

const InputHint* Draw::Hint(std::string_view formal) const {
  for (const std::optional<InputHint>& hint : hints_.inputs) {
    if (hint && hint->formal == formal) return &*hint;
  }
  const int index = schema_.InputIndex(formal);
  const InputHint* by_position = index < 0 ? nullptr : Hint(index);
  return by_position != nullptr && by_position->formal.empty() ? by_position : nullptr;
}

const Tensor* Draw::FindValue(std::string_view name) const {
  for (const NamedTensor& value : scope_.values) {
    if (value.name == name) return &value.tensor;
  }
  for (const Leaf& leaf : leaves_) {
    if (leaf.value.name == name) return &leaf.value.tensor;
  }
  return nullptr;
}

DTypeSet Draw::TypesOf(size_t index) const {
  const Formal& formal = *schema_.Input(index);
  for (size_t i = 0; i < input_types_.size() && !formal.variable.empty(); ++i) {
    if (input_types_[i] && schema_.Input(i)->variable == formal.variable) return {*input_types_[i]};
  }
  return formal.types;
}

DType Draw::ChooseType(DTypeSet types, std::optional<DType> hint) {
  if (hint && types.contains(*hint)) return *hint;
  if (types.empty()) {
    Fail();
    return DType::kFloat32;
  }
  // Runtimes have the most kernels, and the most fast paths, for the ordinary types.
  const DTypeSet ordinary = types & kOrdinaryTypes;
  const bool mixed = !ordinary.empty() && ordinary != types;
  if (mixed && !hints_.simplest && rng_.Chance(kNarrowShare)) {
    return rng_.Pick((types - ordinary).List());
  }
  const std::vector<DType> members = (mixed ? ordinary : types).List();
  return hints_.simplest || rng_.Chance(0.45) ? members.front() : rng_.Pick(members);
}

Dims Draw::ChooseShape(const ShapeSet& shapes, const std::optional<Dims>& hint) {
  const auto rank =
      static_cast<int>(Choose(shapes.rank, hint ? std::optional(std::ssize(*hint)) : std::nullopt));
  Dims dims;
  int64_t room = scope_.room;
  for (int axis = 0; axis < rank; ++axis) {
    const IntSet set = shapes.dim(rank, dims);
    if (hints_.simplest || (hint && axis < hint->size())) {
      dims.push_back(Choose(set, hint && axis < hint->size() ? (*hint)[axis] : 1));
    } else {
      // Leaves room for a length of two on each later axis.
      dims.push_back(set.Sample(rng_, room >> (rank - axis - 1)));
      if (!set.Contains(dims.back())) Fail();
    }
    room /= std::max<int64_t>(dims.back(), 1);
  }
  const int64_t most = scope_.recipes ? kMaxDrawnLength : 1024 * scope_.room;
  if (!CheckDims(dims).ok() || ElementCount(dims) > most) {
    Fail();
    dims.assign(std::min(rank, kMaxRank), 1);
  }
  return dims;
}

Tensor Draw::ChooseTensor(const Operand& operand, DTypeSet types, const InputHint& hint) {
  const DType dtype = ChooseType(types & operand.types, hint.dtype);
  const TensorType type{dtype, ChooseShape(operand.shape, hint.dims)};
  const bool hinted = hint.values && hint.values->size() > 0;
  const bool large = scope_.recipes && ElementCount(type.dims) >= kLeastRecipeElements;
  if (!hinted && !hints_.simplest) {
    return (large ? SampleLargeTensor : SampleTensor)(type, operand.values, scope_.style, rng_);
  }
  return Within(operand.values,
                Refit(hinted ? *hint.values : Tensor::FromInts(DType::kInt64, {}, {1}), type));
}

const NamedTensor* Draw::ChooseLink(size_t index, const Operand& operand, DTypeSet types) {
  const auto fits = [&](const NamedTensor& value) {
    return types.contains(value.tensor.dtype()) && operand.shape.Contains(value.tensor.dims()) &&
           operand.values.Contains(value.tensor);
  };
  const auto named = [&](const std::string& name) -> const NamedTensor* {
    for (const NamedTensor& value : scope_.values) {
      if (value.name == name && fits(value)) return &value;
    }
    for (const Leaf& leaf : leaves_) {
      if (leaf.value.name == name && fits(leaf.value)) return &leaf.value;
    }
    return nullptr;
  };
  if (const InputHint* hint = Hint(index)) return named(hint->link);
  if (!absl::c_linear_search(node_.inputs, hints_.consume) || hints_.consume.empty()) {
    if (const NamedTensor* value = named(hints_.consume)) return value;
  }
  if (hints_.simplest || !rng_.Chance(0.25)) return nullptr;
  std::vector<const NamedTensor*> fitting;
  for (const NamedTensor& value : scope_.values) {
    if (fits(value)) fitting.push_back(&value);
  }
  // The same operand twice, as in x * x.
  if (!leaves_.empty() && rng_.Chance(0.2) && fits(leaves_[0].value)) return &leaves_[0].value;
  return fitting.empty() ? nullptr : rng_.Pick(fitting);
}

Tensor Draw::Input(size_t index, const Operand& operand) {
  const DTypeSet types = TypesOf(index) & operand.types;
  if (const NamedTensor* value = ChooseLink(index, operand, types)) {
    Link(index, value->name, value->tensor.dtype());
    return value->tensor;
  }
  const InputHint* hint = Hint(index);
  Tensor tensor = ChooseTensor(operand, types, hint != nullptr ? *hint : InputHint{});
  Bind(index, tensor, hint, index == 0 ? operand.constant / 5 : operand.constant);
  return tensor;
}

Tensor Draw::TensorAttribute(std::string_view name, const Operand& operand) {
  InputHint hint;
  if (const auto given = hints_.attributes.find(name); given != hints_.attributes.end()) {
    if (const auto* tensor = std::get_if<Tensor>(&given->second)) {
      hint = {.dtype = tensor->dtype(), .dims = tensor->dims(), .values = *tensor};
    }
  }
  Tensor tensor = ChooseTensor(operand, kEveryType, hint);
  Set(name, tensor);
  return tensor;
}

void Draw::SetInput(size_t index, Tensor value, double constant) {
  Bind(index, std::move(value), Hint(index), constant);
}

void Draw::Link(size_t index, const std::string& name, DType dtype) {
  if (node_.inputs.size() <= index) {
    node_.inputs.resize(index + 1);
    input_types_.resize(index + 1);
  }
  node_.inputs[index] = name;
  input_types_[index] = dtype;
}

void Draw::Bind(size_t index, Tensor value, const InputHint* hint, double constant) {
  const std::string wanted = hint != nullptr ? hint->link : "";
  if (const Tensor* existing = FindValue(wanted); existing != nullptr && *existing == value) {
    return Link(index, wanted, value.dtype());
  }
  const bool is_constant = hint != nullptr && hint->constant ? *hint->constant
                           : hints_.simplest                 ? constant > 0.5
                                                             : rng_.Chance(constant);
  const std::string name = NewName(wanted, is_constant ? "c" : "x");
  Link(index, name, value.dtype());
  leaves_.push_back({{name, std::move(value)}, is_constant});
}

std::string Draw::NewName(const std::string& wanted, std::string_view prefix) const {
  const auto taken = [&](const std::string& name) {
    return FindValue(name) != nullptr || absl::c_linear_search(node_.outputs, name);
  };
  if (!wanted.empty() && !taken(wanted)) return wanted;
  for (int number = 0;; ++number) {
    std::string name = absl::StrCat(prefix, number);
    if (!taken(name) && !scope_.reserved.contains(name)) return name;
  }
}

int Draw::InputCount(const IntSet& counts) {
  const bool hinted = !hints_.inputs.empty() && !Free("inputs");
  return static_cast<int>(
      Choose(counts, hinted ? std::optional(std::ssize(hints_.inputs)) : std::nullopt));
}

int Draw::OutputCount(const IntSet& counts) {
  const bool hinted = !hints_.outputs.empty() && !hints_.open.contains("outputs");
  output_count_ = static_cast<int>(
      Choose(counts, hinted ? std::optional(std::ssize(hints_.outputs)) : std::nullopt));
  return output_count_;
}

bool Draw::HasOutput(int index, double probability) {
  if (index + 1 >= output_count_) return index < output_count_;
  const bool hinted = index < hints_.outputs.size() && !hints_.open.contains("outputs");
  const bool named =
      hinted ? !hints_.outputs[index].empty() : !hints_.simplest && rng_.Chance(probability);
  if (!named) OmitOutput(index);
  return named;
}

Node Draw::TakeNode() {
  for (int i = 0; i < output_count_; ++i) {
    const std::string wanted = i < hints_.outputs.size() ? hints_.outputs[i] : "";
    node_.outputs.push_back(omitted_outputs_.contains(i) ? "" : NewName(wanted, "y"));
  }
  return std::move(node_);
}

}  // namespace opdiff
