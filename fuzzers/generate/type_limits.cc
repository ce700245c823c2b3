#include "fuzzers/generate/type_limits.h"

#include "absl/algorithm/container.h"
#include "checker/stand_ins.h"
#include "ops/draw/cann_rules.h"

namespace opdiff {
namespace {

// One of the variants with the highest score.
const Operator* Best(const std::vector<Operator>& variants,
                     absl::FunctionRef<int(const Operator&)> score, Rng& rng) {
  std::vector<const Operator*> best;
  int highest = 0;
  for (const Operator& variant : variants) {
    const int points = score(variant);
    if (points > highest) best.clear();
    if (points >= highest) best.push_back(&variant);
    highest = std::max(highest, points);
  }
  return rng.Pick(best);
}

// How many of the hinted types a variant keeps. 0 if it does not exist at this opset.
int Likeness(const Operator& variant, const Hints& hints, int onnx_opset) {
  const auto schema = variant.SchemaAt(variant.domain.empty() ? onnx_opset : variant.LastOpset());
  if (!schema.ok()) return 0;
  int kept = 1;
  for (size_t i = 0; i < hints.inputs.size(); ++i) {
    const Formal* formal = (*schema)->Input(i);
    const std::optional<InputHint>& hint = hints.inputs[i];
    if (formal != nullptr && hint && hint->dtype && formal->types.contains(*hint->dtype)) ++kept;
  }
  if (const auto to = hints.attributes.find("to"); to != hints.attributes.end()) {
    const DType result = (*schema)->outputs[0].types.List().front();
    if (to->second == Attribute(static_cast<int64_t>(result))) ++kept;
  }
  return kept;
}

bool CanBeDrawn(const Operator& variant) {
  constexpr int kRounds = 16;
  Rng rng(0);
  for (int round = 0; round < kRounds; ++round) {
    const absl::StatusOr<Case> c = GenerateSingle(variant, rng);
    if (c.ok() && HasTypesOf(variant, c->nodes[0], c->opsets.at(variant.domain), *Evaluate(*c))) {
      return true;
    }
  }
  return false;
}

std::optional<Evaluator> ValuesOf(const Case& c) {
  absl::StatusOr<Evaluator> values = Evaluate(c, nullptr, kGenerationBudget);
  if (values.ok()) return *std::move(values);
  return absl::IsResourceExhausted(values.status()) ? StandInValues(c) : std::nullopt;
}

}  // namespace

absl::StatusOr<TypeLimits> TypeLimits::For(absl::Span<const Signature> signatures) {
  TypeLimits limits;
  for (const auto& [op, combinations] : signatures) {
    std::vector<Operator>& variants = limits.variants_[op];
    for (const TypeCombination& combination : combinations) {
      ABSL_ASSIGN_OR_RETURN(variants.emplace_back(), Narrow(*op, combination));
    }
  }
  for (const auto& [op, variants] : limits.variants_) {
    if (variants.empty() || absl::c_any_of(variants, CanBeDrawn)) continue;
    return Invalid("no ", op->name, " can be drawn in the type combinations of its signature");
  }
  return limits;
}

bool TypeLimits::Admit(const Case& c) const {
  std::optional<Evaluator> values;
  return absl::c_all_of(c.nodes, [&](const Node& node) {
    const auto variants = variants_.find(FindOperator(node.domain, node.op));
    if (variants == variants_.end()) return true;
    if (!values) values = ValuesOf(c);
    return values && CheckCannRules(node, *values).ok() &&
           absl::c_any_of(variants->second, [&](const Operator& variant) {
             return HasTypesOf(variant, node, c.opsets.at(node.domain), *values);
           });
  });
}

std::vector<const Operator*> TypeLimits::Choose(std::vector<const Operator*> ops, Rng& rng) const {
  if (variants_.empty()) return ops;
  // At times each is on its own, or rare types would only ever meet their like.
  const std::vector<Operator>& leaders = rng.Pick(variants_).second;
  const DTypeSet shared =
      leaders.empty() || rng.Chance(0.3) ? kOrdinaryTypes : rng.Pick(leaders).Types();
  const auto shares = [&](const Operator& variant) {
    return (variant.Types() & shared).empty() ? 0 : 1;
  };
  for (const Operator*& op : ops) {
    if (Limits(op)) op = Best(variants_.at(op), shares, rng);
  }
  return ops;
}

void TypeLimits::Impose(Plan& plan, Rng& rng) const {
  for (Step& step : plan.steps) {
    if (!Limits(step.op)) continue;
    const auto likeness = [&](const Operator& variant) {
      return Likeness(variant, step.hints, plan.onnx_opset);
    };
    step.op = Best(variants_.at(step.op), likeness, rng);
  }
}

}  // namespace opdiff
