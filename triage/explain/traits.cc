#include "triage/explain/traits.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/recipe.h"
#include "ops/control/operators.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

constexpr int64_t kManyOperands = 6;

Trait OfIntegers(absl::Span<const int64_t> values) {
  const auto huge = [](int64_t value) { return value >= INT32_MAX || value <= INT32_MIN; };
  if (absl::c_any_of(values, huge)) return {"huge", true};
  if (absl::c_any_of(values, [](int64_t value) { return value < 0; })) return {"negative", true};
  return {};
}

Trait OfAttribute(const Operator& op, const std::string& name, const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    return absl::c_linear_search(op.quantities, name) ? Trait{} : Trait{*text, true};
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return OfIntegers(*list);
  const auto* number = std::get_if<int64_t>(&value);
  if (number == nullptr) return {};
  if (absl::c_linear_search(op.quantities, name)) return OfIntegers({*number});
  return {absl::StrCat(*number), true};
}

void Raise(Traits& traits, const char* key, int64_t size, int64_t least) {
  if (size >= least) traits[key].size = std::max(traits[key].size, size);
}

void AddData(const Tensor& whole, Traits& traits) {
  if (whole.size() == 0) traits[kEmptyTrait] = {"", true};
  Raise(traits, kLongTrait, whole.size(), 8);
  Raise(traits, kRankTrait, whole.rank(), 6);
  const Tensor& tensor = whole.recipe() != nullptr ? whole.recipe()->values : whole;
  const char* last = nullptr;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const char* key = DataTrait(tensor.Float(i));
    if (key != nullptr && key != last) traits[last = key] = {"", key != kNegativeTrait};
  }
}

bool Broadcasts(const Operator& op, const Call& call) {
  if (op.family != "binary" && op.family != "logic") return false;
  for (int i = 1; i < call.input_count(); ++i) {
    if (call.Input(i).dims() != call.Input(0).dims()) return true;
  }
  return false;
}

}  // namespace

const char* DataTrait(double value) {
  if (std::isnan(value)) return kNanTrait;
  if (std::isinf(value)) return kInfinityTrait;
  if (std::fabs(value) > 64) return kLargeTrait;
  if (value != 0 && std::fabs(value) < 0x1p-8) return kTinyTrait;
  return value < 0 ? kNegativeTrait : nullptr;
}

Traits SessionTraits(const Case& c) {
  Traits traits;
  const auto add = [&](const char* key, bool holds) {
    if (holds) traits[key] = {"", true};
  };
  const auto dims = [](const NamedTensor& input) { return input.tensor.dims(); };
  add(kThreadsTrait, c.session.threads > 1);
  add(kReuseTrait, c.session.reuse_memory);
  add(kSymbolicTrait, !c.session.symbols.empty());
  add(kSecondRunTrait, !c.session.earlier_feeds.empty());
  add(kReshapedTrait, absl::c_any_of(c.session.earlier_feeds, [&](const Feed& feed) {
        return !std::ranges::equal(feed, c.inputs, {}, dims, dims);
      }));
  return traits;
}

Traits StructuralTraits(const Node& node, int opset) {
  const absl::StatusOr<const Schema*> schema = FindStructural(node)->SchemaAt(opset);
  Traits traits;
  if (!schema.ok()) return traits;
  for (const auto& [name, value] : node.attributes) {
    const AttributeSchema* attribute = (*schema)->FindAttribute(name);
    if (attribute == nullptr || attribute->required || attribute->fallback == value ||
        name == "dtype")
      continue;
    const auto* flag = std::get_if<int64_t>(&value);
    traits[name] = flag != nullptr && name != "axis" ? Trait{absl::StrCat(*flag), true} : Trait{};
  }
  for (size_t i = 0; i < (*schema)->inputs.size(); ++i) {
    const Formal& formal = (*schema)->inputs[i];
    if (formal.arity != Formal::Arity::kOptional) continue;
    // A loop usually has its optional inputs, and other operators lack theirs.
    const bool given = i < node.inputs.size() && !node.inputs[i].empty();
    if (node.op == "Loop" && !given) traits[absl::StrCat("(no ", formal.name, ")")] = {"", true};
    if (node.op != "Loop" && given) traits[formal.name] = {};
  }
  return traits;
}

Traits TraitsOf(const Case& c, size_t index, const Evaluator& values) {
  const Node& node = c.nodes[index];
  const Operator& op = **OperatorOf(node);
  const int opset = c.opsets.at(node.domain);
  std::vector<const Tensor*> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : &values.Find(name)->nominal());
  }
  const Call call = *BindCall(op, node, opset, inputs);
  op.infer(call).IgnoreError();  // Marks the inputs that are parameters.
  const Schema& schema = call.schema();

  Traits traits = SessionTraits(c);
  const Tensor& first = values.Find(inputs.empty() ? node.outputs[0] : node.inputs[0])->nominal();
  traits[kTypeTrait] = {std::string(Name(first.dtype()))};
  traits[kOpsetTrait] = {absl::StrCat(schema.since)};
  for (const auto& [name, value] : node.attributes) {
    const AttributeSchema& attribute = *schema.FindAttribute(name);
    const Trait trait = OfAttribute(op, name, value);
    if (attribute.fallback != value && (!attribute.required || trait.defining))
      traits[name] = trait;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    const Formal& formal = *schema.Input(i);
    const bool optional = formal.arity == Formal::Arity::kOptional;
    if (i > 0 && absl::c_linear_search(call.controls(), i)) {
      const Trait trait = IsFloat(inputs[i]->dtype()) ? Trait{} : OfIntegers(inputs[i]->Ints());
      if (optional || trait.defining) traits[formal.name] = trait;
      Raise(traits, kLongTrait, inputs[i]->size(), kIncidentalElements + 1);
      continue;
    }
    if (optional) traits[formal.name] = {};
    AddData(*inputs[i], traits);
    if (i > 0 && node.inputs[i] == node.inputs[0]) traits[kSharedTrait] = {};
  }
  // Conversions to these kinds of type have code of their own, whatever the type of the input.
  if (const Bounded* result = values.Find(node.outputs[0]);
      result != nullptr && result->dtype() != first.dtype()) {
    if (kNarrowFloats.contains(result->dtype()))
      traits["(a result of 4- or 8-bit floats)"] = {"", true};
    if (kNarrowIntegers.contains(result->dtype()))
      traits["(a result of 2- or 4-bit integers)"] = {"", true};
  }
  const bool broadcasts = Broadcasts(op, call);
  if (broadcasts) traits[kBroadcastTrait] = {};
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    Raise(traits, kLongTrait, values.Find(name)->size(), broadcasts ? 8 : kIncidentalElements + 1);
  }
  if (schema.Input(kManyOperands) != nullptr &&
      schema.Input(kManyOperands)->arity == Formal::Arity::kVariadic) {
    Raise(traits, kCountTrait, std::ssize(node.inputs), kManyOperands);
  }
  Raise(traits, kCountTrait, std::ssize(node.outputs), kManyOperands);
  for (size_t i = 1; i < node.outputs.size(); ++i) {
    const Formal& formal = *schema.Output(i);
    if (formal.arity == Formal::Arity::kOptional && !node.outputs[i].empty()) {
      traits[kOutputsTrait] = {"", true};
    }
  }
  return traits;
}

}  // namespace opdiff
