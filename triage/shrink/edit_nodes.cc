// Edits of nodes and their parameters.
#include <algorithm>

#include "core/first_named.h"
#include "triage/shrink/edits.h"

namespace opdiff {
namespace {

constexpr const char* kPlainOperators[] = {"Identity", "Add", "Relu"};

using Integers = std::vector<int64_t>;

// A negative element may be an axis, whose equal from the front is `rank` more.
std::vector<Integers> SimplerLists(const Integers& list, int64_t rank) {
  std::vector<Integers> simpler = {Integers(list.size(), 0), Integers(list.size(), 1)};
  if (list.size() > 2 * kMaxRank) return simpler;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list.size() > 1) {
      Integers& shorter = simpler.emplace_back(list);
      shorter.erase(shorter.begin() + static_cast<int64_t>(i));
    }
    const int64_t x = list[i];
    if (x == 0) continue;
    for (const int64_t to : {x < 0 ? x + rank : 0, int64_t{0}, int64_t{1}, int64_t{2},
                             std::clamp<int64_t>(x, -16, 16), x / 2, x - (x < 0 ? -1 : 1)}) {
      if (to != x) simpler.emplace_back(list)[i] = to;
    }
  }
  return simpler;
}

void AttributeEdits(size_t s, const std::string& name, const Attribute& value, int64_t rank,
                    Edits& edits) {
  const auto set = [&](const Attribute& to) {
    edits.push_back({absl::StrCat("with ", name, "=", ToString(to)),
                     [=](Plan& plan) { plan.steps[s].hints.attributes[name] = to; }});
  };
  if (const auto* list = std::get_if<Integers>(&value)) {
    for (const Integers& simpler : SimplerLists(*list, rank)) set(simpler);
  } else if (const auto* one = std::get_if<int64_t>(&value); one != nullptr && name != "to") {
    for (const Integers& simpler : SimplerLists({*one}, rank)) set(simpler[0]);
  } else if (const auto* real = std::get_if<float>(&value)) {
    for (const float to : {1.0F, 0.0F, 2.0F, 0.5F, std::round(*real)}) set(to);
  } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    for (size_t i = 0; i < reals->size() && i < kMaxRank; ++i) {
      for (const float to : {1.0F, 2.0F, 0.5F}) {
        std::vector<float> simpler = *reals;
        simpler[i] = to;
        set(simpler);
      }
    }
  }
}

}  // namespace

int OperatorRank(const Operator& op) {
  return static_cast<int>(std::ranges::find(kPlainOperators, op.name) - kPlainOperators);
}

Edits StructureEdits(const Plan& plan) {
  Edits edits;
  if (plan.steps.size() < 2) return edits;
  edits.push_back({"without intermediate outputs", [](Plan& p) { p.outputs.clear(); }});
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    const Step& step = plan.steps[s];
    if (step.hints.inputs.empty() || !step.hints.inputs[0]) continue;
    for (const std::optional<InputHint>& source : step.hints.inputs) {
      if (!source) continue;
      edits.push_back({"without " + step.op->name, [=](Plan& p) {
                         p.steps.erase(p.steps.begin() + static_cast<int64_t>(s));
                         ForEachInput(p, [&](InputHint& input) {
                           if (input.link != FirstNamed(step.hints.outputs)) return;
                           const std::string formal = input.formal;
                           input = *source;
                           input.formal = formal;
                         });
                       }});
    }
    // A producer may only have to hand its result over.
    for (const Step& reader : plan.steps) {
      for (const std::optional<InputHint>& result : reader.hints.inputs) {
        if (!result || result->link != FirstNamed(step.hints.outputs) ||
            OperatorRank(*step.op) == 0)
          continue;
        edits.push_back({"", [=](Plan& p) {
                           p.steps[s].op = FindOperator(kOnnxDomain, kPlainOperators[0]);
                           InputHint given = *result;
                           given.formal = given.link = "";
                           p.steps[s].hints = {.inputs = {given},
                                               .outputs = {result->link},
                                               .complete = true,
                                               .simplest = true};
                         }});
      }
    }
    // A node that only has to be there becomes a plain one, so that its operator is not blamed.
    for (int rank = 0; rank < OperatorRank(*step.op); ++rank) {
      const Operator* plain = FindOperator(kOnnxDomain, kPlainOperators[rank]);
      edits.push_back({absl::StrCat("with ", plain->name, " for ", step.op->name), [=](Plan& p) {
                         Step& replaced = p.steps[s];
                         replaced.op = plain;
                         replaced.hints.attributes.clear();
                         replaced.hints.inputs.resize(1);
                         replaced.hints.inputs[0]->formal.clear();
                       }});
    }
  }
  return edits;
}

Edits ParameterEdits(const Plan& plan) {
  Edits removals;
  Edits changes;
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    const Hints& hints = plan.steps[s].hints;
    const int64_t rank =
        !hints.inputs.empty() && hints.inputs[0] ? std::ssize(*hints.inputs[0]->dims) : 0;
    for (const auto& [name, value] : hints.attributes) {
      removals.push_back(
          {"without " + name, [=](Plan& p) { p.steps[s].hints.attributes.erase(name); }});
      // A flag may stand for a transposition of one operand.
      for (size_t i = 0; i < std::min<size_t>(hints.inputs.size(), 2) && rank == 2; ++i) {
        if (!hints.inputs[i] || value != Attribute(int64_t{1})) continue;
        removals.push_back({"without " + name, [=](Plan& p) {
                              p.steps[s].hints.attributes.erase(name);
                              std::ranges::reverse(*p.steps[s].hints.inputs[i]->dims);
                            }});
      }
      AttributeEdits(s, name, value, rank, changes);
    }
    if (hints.outputs.size() > 1) {
      removals.push_back(
          {"with one output fewer", [=](Plan& p) { p.steps[s].hints.outputs.pop_back(); }});
    }
    for (size_t i = 0; i < hints.inputs.size(); ++i) {
      if (!hints.inputs[i]) continue;
      const InputHint& input = *hints.inputs[i];
      const bool variadic = std::ranges::count_if(hints.inputs, [&](const auto& other) {
                              return other && other->formal == input.formal;
                            }) > 1;
      if (i == 0 && !variadic) continue;
      removals.push_back({"without input " + input.formal, [=](Plan& p) {
                            auto& inputs = p.steps[s].hints.inputs;
                            inputs[i].reset();
                            if (variadic) inputs.erase(inputs.begin() + static_cast<int64_t>(i));
                          }});
      if (i > 0) {
        changes.push_back({"with its own value for " + input.formal,
                           [=](Plan& p) { p.steps[s].hints.inputs[i]->link.clear(); }});
      }
      if (input.dtype != DType::kInt64 && input.dtype != DType::kInt32) continue;
      if (input.dims->size() > 1) continue;
      for (const Integers& simpler : SimplerLists(input.values->Ints(), rank)) {
        const Dims dims = input.dims->empty() ? Dims{} : Dims{std::ssize(simpler)};
        changes.push_back(
            {absl::StrCat("with ", input.formal, "=", ToString(simpler)), [=](Plan& p) {
               InputHint& changed = *p.steps[s].hints.inputs[i];
               changed.dims = dims;
               changed.values = Tensor::FromInts(*changed.dtype, dims, simpler);
             }});
      }
    }
  }
  removals.insert(removals.end(), changes.begin(), changes.end());
  return removals;
}

}  // namespace opdiff
