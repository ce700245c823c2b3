#include "ops/schema.h"

namespace opdiff {
namespace {

const Formal* FormalAt(const std::vector<Formal>& formals, size_t index) {
  if (index < formals.size()) return &formals[index];
  const bool variadic = !formals.empty() && formals.back().arity == Formal::Arity::kVariadic;
  return variadic ? &formals.back() : nullptr;
}

}  // namespace

const Formal* Schema::Input(size_t index) const { return FormalAt(inputs, index); }

const Formal* Schema::Output(size_t index) const { return FormalAt(outputs, index); }

const AttributeSchema* Schema::FindAttribute(std::string_view name) const {
  for (const AttributeSchema& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

int Schema::InputIndex(std::string_view name) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name == name) return static_cast<int>(i);
  }
  return -1;
}

}  // namespace opdiff
