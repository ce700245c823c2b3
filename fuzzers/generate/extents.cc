#include "fuzzers/generate/extents.h"

#include <cmath>

#include "core/limits.h"

namespace opdiff {
namespace {

using Kind = Extent::Kind;

// The longest list of parameters, such as `pads`.
constexpr int64_t kLongestList = 2 * kMaxRank;

// Larger numbers mean "to the end", and are no size.
bool IsSize(double value) { return value >= 0 && value <= kMaxDrawnLength; }

void AddAxes(const InputHint& leaf, std::vector<Extent>& extents) {
  for (size_t axis = 0; axis < leaf.dims->size(); ++axis) {
    const bool last = axis + 1 == leaf.dims->size();
    extents.push_back({Kind::kAxis, absl::StrCat("axis ", axis, " of ", leaf.link),
                       absl::StrCat(leaf.formal, "/", last ? "last" : absl::StrCat(axis)),
                       (*leaf.dims)[axis], [link = leaf.link, axis](Plan& plan, int64_t to) {
                         ForEachInput(plan, [&](InputHint& input) {
                           if (input.link == link && axis < input.dims->size())
                             (*input.dims)[axis] = to;
                         });
                       }});
  }
}

void AddElements(const InputHint& leaf, std::vector<Extent>& extents) {
  const Tensor& values = *leaf.values;
  const bool integers = values.dtype() == DType::kInt64 || values.dtype() == DType::kInt32;
  if (values.rank() > (integers ? 1 : 0) || values.size() > kLongestList) return;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!IsSize(values.Float(i))) continue;
    extents.push_back({Kind::kParameter, leaf.formal, leaf.formal,
                       static_cast<int64_t>(values.Float(i)),
                       [link = leaf.link, i](Plan& plan, int64_t to) {
                         ForEachInput(plan, [&](InputHint& input) {
                           if (input.link == link && input.values && i < input.values->size())
                             input.values->SetFloat(i, static_cast<double>(to));
                         });
                       }});
  }
}

void AddAttribute(size_t step, const Operator& op, const std::string& name, const Attribute& value,
                  std::vector<Extent>& extents) {
  const auto add = [&](int64_t number, size_t i) {
    if (!IsSize(static_cast<double>(number))) return;
    extents.push_back({Kind::kParameter, name, name, number, [=](Plan& plan, int64_t to) {
                         Attribute& changed = plan.steps[step].hints.attributes.at(name);
                         auto* list = std::get_if<std::vector<int64_t>>(&changed);
                         (list != nullptr ? (*list)[i] : std::get<int64_t>(changed)) = to;
                       }});
  };
  if (name.starts_with("ax") || name == "perm") return;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    for (size_t i = 0; i < list->size() && i < kLongestList; ++i) add((*list)[i], i);
  } else if (KindOf(value) == AttributeKind::kInt && std::ranges::count(op.quantities, name) > 0) {
    add(std::get<int64_t>(value), 0);
  }
}

// Further inputs are like the last, with data of their own.
void SetInputCount(Hints& hints, int64_t count) {
  while (std::ssize(hints.inputs) < count) {
    InputHint more = *hints.inputs.back();
    more.link = absl::StrCat("more", hints.inputs.size());
    more.values.reset();
    hints.inputs.emplace_back(std::move(more));
  }
  hints.inputs.resize(count);
}

void SetOutputCount(Hints& hints, int64_t count) {
  while (std::ssize(hints.outputs) < count) {
    hints.outputs.push_back(absl::StrCat("part", hints.outputs.size()));
  }
  hints.outputs.resize(count);
}

void AddCounts(size_t index, const Step& step, std::vector<Extent>& extents) {
  const auto variadic = [](const std::vector<Formal>& formals) {
    return !formals.empty() && formals.back().arity == Formal::Arity::kVariadic;
  };
  const Schema& schema = step.op->schemas.back();
  if (variadic(schema.inputs) && !step.hints.inputs.empty() && step.hints.inputs.back()) {
    extents.push_back(
        {Kind::kCount, "the number of inputs", "inputs", std::ssize(step.hints.inputs),
         [index](Plan& plan, int64_t to) { SetInputCount(plan.steps[index].hints, to); }});
  }
  if (variadic(schema.outputs)) {
    extents.push_back(
        {Kind::kCount, "the number of outputs", "outputs", std::ssize(step.hints.outputs),
         [index](Plan& plan, int64_t to) { SetOutputCount(plan.steps[index].hints, to); }});
  }
}

}  // namespace

std::vector<Extent> ExtentsOf(const Plan& plan) {
  std::vector<Extent> extents;
  for (size_t s = 0; s < plan.steps.size(); ++s) AddCounts(s, plan.steps[s], extents);
  const std::vector<InputHint> leaves = Leaves(plan);
  for (const InputHint& leaf : leaves) AddAxes(leaf, extents);
  for (const InputHint& leaf : leaves) {
    if (leaf.values) AddElements(leaf, extents);
  }
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    for (const auto& [name, value] : plan.steps[s].hints.attributes) {
      AddAttribute(s, *plan.steps[s].op, name, value, extents);
    }
  }
  return extents;
}

void SetEveryExtent(Plan& plan, int64_t from, int64_t to) {
  for (const Extent& extent : ExtentsOf(plan)) {
    if (extent.kind != Kind::kCount && extent.value == from) extent.set(plan, to);
  }
}

}  // namespace opdiff
