#include "triage/shrink/redraw.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <tuple>

#include "core/recipe.h"
#include "fuzzers/generate/extents.h"
#include "triage/explain/conviction.h"
#include "triage/explain/traits.h"
#include "triage/shrink/rebuild.h"

namespace opdiff {
namespace {

// Draws for each variant that is wanted, since most are invalid or have another condition.
constexpr int kDrawsPerVariant = 5;
constexpr size_t kVariantsPerCondition = 8;
constexpr size_t kMostConditions = 6;
constexpr size_t kVariantsPerRound = 6;
constexpr int kRounds = 6;

// Nobody takes an error of this size for rounding.
constexpr double kPlainError = 0.1;

using Conditions = std::set<std::tuple<size_t, std::string, std::string>>;

// By node, key and value. The sign of the data is none, since ordinary data has both.
Conditions ConditionsOf(const Oracle& oracle) {
  Conditions conditions;
  for (size_t i = 0; i < oracle.subject().nodes.size(); ++i) {
    for (const auto& [key, trait] : TraitsOf(oracle.subject(), i, oracle.values())) {
      if (key != kNegativeTrait) conditions.emplace(i, key, trait.value);
    }
  }
  return conditions;
}

// Numbers that a reader can check in the head, all different where there are few.
Tensor OrdinaryValues(const InputHint& leaf, Rng& rng) {
  const DType dtype = *leaf.dtype;
  const int64_t count = std::min<int64_t>(ElementCount(*leaf.dims), kLeastRecipeElements - 1);
  std::vector<double> pool = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  if (IsScale(leaf.formal) && IsFloat(dtype)) pool = {0.5, 0.25, 0.125, 2};
  const double unit = IsFloat(dtype)       ? rng.Pick(std::array{1.0, 1.0, 0.5, 0.1})
                      : SizeOf(dtype) == 1 ? rng.Pick(std::array{1.0, 7.0})
                                           : 1;
  const double negative = IsScale(leaf.formal) || rng.Chance(0.4) ? 0 : 0.4;
  Tensor values(dtype, {count});
  for (int64_t i = 0; i < count; ++i) {
    const size_t next = i % pool.size();
    std::swap(pool[next], pool[rng.Between(static_cast<int64_t>(next), std::ssize(pool) - 1)]);
    values.SetFloat(
        i, pool[next] * (IsScale(leaf.formal) ? 1 : unit) * (rng.Chance(negative) ? -1 : 1));
    if (dtype == DType::kBool) values.SetInt(i, rng.Below(2));
  }
  if (count == ElementCount(*leaf.dims)) return values.Reshaped(*leaf.dims);
  return Tensor::FromRecipe(*leaf.dims, {Refit(values, {dtype, {32}}), rng.Bits()});
}

bool IsParameter(const InputHint& leaf) {
  return leaf.dtype == DType::kInt64 && leaf.dims->size() <= 1 && leaf.constant == true;
}

// New data for most leaves. Constants are often what makes a pattern, and are mostly kept.
void RedrawData(Plan& plan, Rng& rng) {
  for (const InputHint& leaf : Leaves(plan)) {
    const bool odd = IsUnusualOperand(leaf.formal, *leaf.values);
    const double chance = odd ? 0.8 : leaf.constant == true ? 0.25 : 0.75;
    if (IsParameter(leaf) || !rng.Chance(chance)) continue;
    const Tensor values = OrdinaryValues(leaf, rng);
    ForEachInput(plan, [&](InputHint& input) {
      if (input.link == leaf.link) input.values = values;
    });
  }
}

// A wrong position or a lost term shows only on an axis of several elements.
void Lengthen(Plan& plan, Rng& rng) {
  std::vector<Extent> axes = ExtentsOf(plan);
  std::erase_if(axes,
                [](const Extent& one) { return one.kind != Extent::Kind::kAxis || one.value > 4; });
  if (axes.empty()) {
    return ForEachInput(plan, [](InputHint& input) {
      if (input.dims->empty() && input.constant != true) input.dims = Dims{2};
    });
  }
  const Extent& axis = axes[std::max(rng.Below(std::ssize(axes)), rng.Below(std::ssize(axes)))];
  const int64_t to = axis.value + rng.Between(1, 2);
  for (const Extent& other : axes) {
    if (&other == &axis || (other.role.ends_with("last") == axis.role.ends_with("last") &&
                            other.value == axis.value && rng.Chance(0.5))) {
      other.set(plan, to);
    }
  }
}

// Leaves an attribute or input to be drawn, or left out.
void Release(Step& step, const std::string& key, Rng& rng) {
  step.hints.attributes.erase(key);
  for (std::optional<InputHint>& input : step.hints.inputs) {
    if (!input || input->formal != key) continue;
    if (rng.Chance(0.5)) {
      input.reset();
    } else {
      input->values.reset();
    }
  }
  // The other parameters may only fit the one that is gone.
  for (std::optional<InputHint>& input : step.hints.inputs) {
    if (input && IsParameter(*input) && rng.Chance(0.5)) input->values.reset();
  }
  step.hints.simplest = false;
}

// Up to `count` distinct variants with the case's wiring, whose conditions are all among `allowed`.
std::vector<Oracle> Variants(const Oracle& oracle, const Conditions& allowed, size_t count,
                             absl::FunctionRef<void(Plan&)> change, Rng& rng) {
  const Plan plan = SimplestPlan(oracle);
  const int64_t most = 2 * LeafElements(oracle.subject()) + kIncidentalElements;
  std::vector<Oracle> variants;
  for (size_t draw = 0; draw < count * kDrawsPerVariant && variants.size() < count; ++draw) {
    Plan changed = plan;
    change(changed);
    std::optional<Oracle> variant = Rebuild(changed, rng.Bits());
    if (!variant || !HasSameWiring(variant->subject(), oracle.subject()) ||
        variant->subject() == oracle.subject() || LeafElements(variant->subject()) > most ||
        variant->questions().size() > oracle.questions().size() ||
        !std::ranges::includes(allowed, ConditionsOf(*variant)) ||
        std::ranges::count(variants, variant->subject(), &Oracle::subject) > 0) {
      continue;
    }
    variants.push_back(*std::move(variant));
  }
  return variants;
}

// Less is better.
using Rank = std::tuple<size_t, double, bool>;

Rank RankOf(const Oracle& oracle, const Outcome& outcome) {
  const auto uniform = [](const NamedTensor& leaf) {
    const std::vector<double> x = leaf.tensor.Floats();
    return x.size() > 1 && x.size() < kLeastRecipeElements &&
           std::ranges::count(x, x[0]) == x.size();
  };
  const double error = LargestError(oracle, outcome).value_or(1);
  // Only an error four times as large is worth other values.
  return {UnusualOf(oracle).size(),
          std::ceil(std::log2(kPlainError / std::min(error, kPlainError)) / 2),
          !outcome.outputs.empty() && std::ranges::any_of(oracle.subject().inputs, uniform)};
}

}  // namespace

std::optional<Oracle> WithoutACondition(const Oracle& shrunk, const Probe& probe) {
  const Conditions all = ConditionsOf(shrunk);
  const Traits of_session = SessionTraits(shrunk.subject());
  Rng rng(1);
  size_t tried = 0;
  for (const auto& condition : all) {
    const auto& [node, key, value] = condition;
    if (key == kTypeTrait || key == kOpsetTrait || key == kLongTrait || of_session.contains(key)) {
      continue;
    }
    if (++tried > kMostConditions || probe.expired()) break;
    Conditions others = all;
    others.erase(condition);
    const auto change = [&](Plan& plan) {
      if (!IsLarge(shrunk) && rng.Chance(0.7)) Lengthen(plan, rng);
      RedrawData(plan, rng);
      Release(plan.steps[node], key, rng);
    };
    std::vector<Oracle> variants =
        Variants(shrunk, others, kVariantsPerCondition / (IsLarge(shrunk) ? 2 : 1), change, rng);
    for (size_t first = 0; first < variants.size(); first += probe.batch()) {
      const auto answers = probe.Try(absl::MakeSpan(variants).subspan(first, probe.batch()));
      const auto failing = std::ranges::find(answers, Probe::Answer::kFails);
      if (failing != answers.end()) return variants[first + (failing - answers.begin())];
    }
  }
  return std::nullopt;
}

std::optional<Oracle> MoreConvincing(const Oracle& shrunk, const Probe& probe) {
  // Only values have an error to raise.
  if (probe.verdict() != Verdict::kMismatch && UnusualOf(shrunk).empty()) return std::nullopt;
  const bool values = probe.verdict() == Verdict::kMismatch;
  const auto rank = [&](const Oracle& oracle) {
    return RankOf(oracle, values ? probe.Observe(oracle) : Outcome());
  };
  const Conditions allowed = ConditionsOf(shrunk);
  std::optional<Oracle> best;
  Rank least = rank(shrunk);
  Rng rng(1);
  const int rounds = IsLarge(shrunk) ? 1 : values ? kRounds : 2;
  for (int round = 0; round < rounds && least != Rank() && !probe.expired(); ++round) {
    const auto change = [&](Plan& plan) {
      if ((round > 1 || !values) && rng.Chance(0.7)) Lengthen(plan, rng);
      RedrawData(plan, rng);
      for (Step& step : plan.steps) {
        std::erase_if(step.hints.attributes, [&](const auto& one) {
          return IsUnusualAttribute(*step.op, one.first, one.second) && rng.Chance(0.8);
        });
      }
    };
    std::vector<Oracle> variants =
        Variants(best ? *best : shrunk, allowed, kVariantsPerRound, change, rng);
    // One that is as unusual can only win by its error, and other verdicts have none.
    std::erase_if(variants, [&](const Oracle& one) {
      return UnusualOf(one).size() + (values ? 0 : 1) > std::get<0>(least);
    });
    const std::vector<Probe::Answer> answers = probe.Try(variants);
    for (size_t i = 0; i < variants.size(); ++i) {
      if (answers[i] != Probe::Answer::kFails) continue;
      const Rank own = rank(variants[i]);
      if (own < least) std::tie(least, best) = std::pair(own, std::move(variants[i]));
    }
  }
  return best;
}

}  // namespace opdiff
