#include "triage/explain/explain.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "core/first_named.h"
#include "fuzzers/generate/extents.h"
#include "triage/explain/traits.h"
#include "triage/shrink/rebuild.h"

namespace opdiff {
namespace {

using Answer = Probe::Answer;

// Draws of a string attribute, enough to see each of its few choices.
constexpr int kModeDraws = 24;

Answer TryOne(const std::optional<Oracle>& oracle, const Probe& probe,
              const RunOptions& options = {}) {
  return oracle && !probe.expired() ? probe.Try({&*oracle, 1}, options)[0] : Answer::kOther;
}

// An answer for each variant. If they differ, those that failed are run again, so that a failure at
// random does not pass for a condition.
std::vector<Answer> TryEach(const std::vector<std::optional<Oracle>>& variants,
                            const Probe& probe) {
  std::vector<Answer> answers(variants.size(), Answer::kOther);
  const auto run = [&](Answer those) {
    std::vector<size_t> places;
    std::vector<Oracle> batch;
    for (size_t i = 0; i < variants.size(); ++i) {
      if (variants[i] && answers[i] == those) {
        places.push_back(i);
        batch.push_back(*variants[i]);
      }
      if (batch.empty() || (batch.size() < probe.batch() && i + 1 < variants.size())) continue;
      const std::vector<Answer> got =
          probe.expired() ? std::vector(batch.size(), Answer::kOther) : probe.Try(batch);
      for (size_t k = 0; k < got.size(); ++k) answers[places[k]] = got[k];
      places.clear();
      batch.clear();
    }
  };
  run(Answer::kOther);
  if (std::ranges::count(answers, Answer::kPasses) > 0 && !IsFatal(probe.verdict()) &&
      !probe.doubts()) {
    run(Answer::kFails);
  }
  return answers;
}

// The variant, if it differs from the case in no trait but `key` of any node.
std::optional<Oracle> Variant(const Plan& plan, const Oracle& shrunk, const std::string& key) {
  std::optional<Oracle> variant = Rebuild(plan);
  if (variant && !HasSameWiring(variant->subject(), shrunk.subject())) return std::nullopt;
  for (size_t i = 0; variant && i < plan.steps.size(); ++i) {
    const auto dims = [&](const Oracle& oracle) {
      const Bounded* result = oracle.values().Find(FirstNamed(oracle.subject().nodes[i].outputs));
      return result != nullptr ? result->dims() : Dims();
    };
    // A parameter that another opset spells differently has lost its hint.
    if (key == kOpsetTrait && dims(shrunk) != dims(*variant)) return std::nullopt;
    const Traits before = TraitsOf(shrunk.subject(), i, shrunk.values());
    const Traits after = TraitsOf(variant->subject(), i, variant->values());
    for (const auto& [name, trait] : before) {
      if (name == key || name == kTypeTrait || name == kOpsetTrait) continue;
      const auto kept = after.find(name);
      if (kept == after.end() || kept->second.value != trait.value) return std::nullopt;
    }
  }
  return variant;
}

std::string TraitValue(const Oracle& oracle, size_t node, const std::string& key) {
  return TraitsOf(oracle.subject(), node, oracle.values())[key].value;
}

void AddCondition(v1::Trigger& trigger, const char* key, const std::set<std::string>& values) {
  v1::Trigger::Condition& condition = *trigger.mutable_nodes(0)->add_conditions();
  condition.set_key(key);
  condition.mutable_values()->Assign(values.begin(), values.end());
}

void ExplainTypes(const Oracle& shrunk, const Probe& probe, v1::Trigger& trigger,
                  v1::Explanation& explanation) {
  const DType own = *ParseDType(TraitValue(shrunk, 0, kTypeTrait));
  std::vector<DType> types = (kNarrowTypes.contains(own) ? kEveryType : kOrdinaryTypes).List();
  std::set<std::string> failing;
  // A large case's bounds take too much memory to hold one for each type.
  const size_t step = IsLarge(shrunk) ? 1 : types.size();
  for (size_t first = 0; first < types.size(); first += step) {
    std::vector<std::optional<Oracle>> variants;
    for (const DType dtype : absl::MakeSpan(types).subspan(first, step)) {
      Plan plan = SimplestPlan(shrunk);
      ReplaceType(plan, own, dtype);
      std::optional<Oracle>& variant = variants.emplace_back();
      if (dtype != own) variant = Variant(plan, shrunk, kTypeTrait);
      if (variant && TraitValue(*variant, 0, kTypeTrait) != Name(dtype)) variant.reset();
    }
    const std::vector<Answer> answers = TryEach(variants, probe);
    for (size_t k = 0; k < answers.size(); ++k) {
      const std::string name(Name(types[first + k]));
      if (answers[k] == Answer::kPasses) explanation.add_passing_types(name);
      if (answers[k] != Answer::kFails && types[first + k] != own) continue;
      explanation.add_failing_types(name);
      failing.insert(name);
    }
  }
  if (!explanation.passing_types().empty()) AddCondition(trigger, kTypeTrait, failing);
}

void ExplainOpsets(const Oracle& shrunk, const Probe& probe, v1::Trigger& trigger,
                   v1::Explanation& explanation) {
  Plan plan = SimplestPlan(shrunk);
  if (!shrunk.subject().opsets.contains(kOnnxDomain)) return;
  // A backend runs a newer case at its newest opset, which says nothing of the newer ones.
  const int limit = probe.backend().info().newest_opset;
  const int newest = limit > 0 ? std::min(limit, NewestOnnxOpset()) : NewestOnnxOpset();
  const int own = std::min(plan.onnx_opset, newest);
  std::set<int> starts = {kOldestOnnxOpset, newest + 1};
  for (const Step& step : plan.steps) {
    for (const Schema& schema : step.op->schemas) {
      if (step.op->domain.empty())
        starts.insert(std::clamp(schema.since, kOldestOnnxOpset, newest + 1));
    }
  }
  std::set<std::string> failing;
  std::set<std::string> passing;
  const auto try_opset = [&](int opset) {
    if (opset == own) {
      failing.insert(TraitValue(shrunk, 0, kOpsetTrait));
      return Answer::kFails;
    }
    plan.onnx_opset = opset;
    const std::optional<Oracle> variant = Variant(plan, shrunk, kOpsetTrait);
    const Answer answer = TryOne(variant, probe);
    if (answer == Answer::kOther) return answer;
    (answer == Answer::kFails ? failing : passing).insert(TraitValue(*variant, 0, kOpsetTrait));
    return answer;
  };
  // The operators are the same within a range, so it is tried at both ends, and at every opset only
  // if those differ. A range of one is tried twice, in case it failed at random.
  for (auto start = starts.begin(); std::next(start) != starts.end(); ++start) {
    const int last = *std::next(start) - 1;
    const Answer at_start = try_opset(*start);
    const bool has_own = *start <= own && own <= last;
    const bool uniform = IsLarge(shrunk) ||
                         (IsFatal(probe.verdict()) && at_start == Answer::kFails) ||
                         at_start == try_opset(last);
    for (int opset = *start; opset <= last; ++opset) {
      const bool alike = uniform && (!has_own || at_start == Answer::kFails);
      const Answer answer = alike ? at_start : try_opset(opset);
      if (answer == Answer::kFails) explanation.add_failing_opsets(opset);
      if (answer == Answer::kPasses) explanation.add_passing_opsets(opset);
    }
  }
  if (!passing.empty() && !failing.empty()) AddCondition(trigger, kOpsetTrait, failing);
}

// Adds the other values of a string attribute with which the case fails.
void WidenMode(const Oracle& shrunk, const Probe& probe, size_t node,
               v1::Trigger::Condition& condition) {
  const std::string& key = condition.key();
  const Plan plan = SimplestPlan(shrunk);
  std::set<std::string> seen = {condition.values(0), ""};
  Rng rng(1);
  for (int draw = 0; draw < kModeDraws; ++draw) {
    Plan open = plan;
    Hints& hints = open.steps[node].hints;
    hints.attributes[key] = std::string();
    hints.simplest = false;
    const absl::StatusOr<Case> drawn = Build(open, rng);
    if (!drawn.ok() || drawn->nodes.size() != plan.steps.size()) continue;
    const auto value = drawn->nodes[node].attributes.find(key);
    if (value == drawn->nodes[node].attributes.end()) continue;
    const std::string& mode = std::get<std::string>(value->second);
    if (!seen.insert(mode).second) continue;
    hints.attributes[key] = mode;
    hints.simplest = true;
    if (TryOne(Variant(open, shrunk, key), probe) == Answer::kFails) condition.add_values(mode);
  }
}

// Whether the case fails one past its size, and well past it.
bool FailsWhenLarger(const Oracle& shrunk, const Probe& probe, const std::string& key) {
  Plan plan = SimplestPlan(shrunk);
  plan.may_lack_bounds = true;
  std::vector<Extent> extents = ExtentsOf(plan);
  std::erase_if(extents, [&](const Extent& one) {
    return (one.kind == Extent::Kind::kCount) != (key == kCountTrait);
  });
  if (extents.empty() || key == kRankTrait) return false;
  const Extent& largest = *std::ranges::max_element(extents, {}, &Extent::value);
  return std::ranges::all_of(std::array{largest.value + 1, largest.value * 3 / 2 + 1},
                             [&](int64_t to) {
                               Plan larger = plan;
                               largest.set(larger, to);
                               if (key == kLongTrait) SetEveryExtent(larger, largest.value, to);
                               const std::optional<Oracle> variant = Rebuild(larger);
                               return variant && variant->subject() != shrunk.subject() &&
                                      TryOne(variant, probe) == Answer::kFails;
                             });
}

void ExplainSizes(const Oracle& shrunk, const Probe& probe, v1::Trigger& trigger) {
  std::map<std::string, bool> larger_fail;
  for (v1::Trigger::Node& node : *trigger.mutable_nodes()) {
    for (v1::Trigger::Condition& condition : *node.mutable_conditions()) {
      if (condition.at_least() == 0) continue;
      const auto [entry, untried] = larger_fail.try_emplace(condition.key());
      if (untried) entry->second = FailsWhenLarger(shrunk, probe, condition.key());
      condition.set_not_all_larger(!entry->second);
    }
  }
}

}  // namespace

void ExplainConditions(const Oracle& shrunk, const Probe& probe, v1::Trigger& trigger,
                       v1::Explanation& explanation) {
  for (int i = 0; i < trigger.nodes_size(); ++i) {
    const Attributes& attributes = shrunk.subject().nodes[i].attributes;
    for (v1::Trigger::Condition& condition : *trigger.mutable_nodes(i)->mutable_conditions()) {
      const auto attribute = attributes.find(condition.key());
      if (attribute != attributes.end() && KindOf(attribute->second) == AttributeKind::kString &&
          !condition.values().empty()) {
        WidenMode(shrunk, probe, i, condition);
      }
    }
  }
  ExplainSizes(shrunk, probe, trigger);
  ExplainTypes(shrunk, probe, trigger, explanation);
  ExplainOpsets(shrunk, probe, trigger, explanation);
}

void ExplainOptimization(const Oracle& failing, Probe& probe, v1::Explanation& explanation) {
  const std::vector<std::string>& passes = probe.backend().info().passes;
  if (passes.empty()) return;
  const auto fails = [&](Optimization level, std::vector<std::string> disabled = {}) {
    return probe.Try({&failing, 1}, {level, std::move(disabled)})[0] == Answer::kFails;
  };
  constexpr std::pair<Optimization, const char*> kLevels[] = {{Optimization::kNone, "none"},
                                                              {Optimization::kBasic, "basic"},
                                                              {Optimization::kExtended, "extended"},
                                                              {Optimization::kAll, "all"}};
  const auto* level =
      std::ranges::find_if(kLevels, [&](const auto& one) { return fails(one.first); });
  if (level == std::end(kLevels)) return;
  explanation.set_optimization(level->second);
  if (level->first == Optimization::kNone) return;

  // Bisects from each end of the list for a pass that makes it right when it is turned off. They
  // differ if one pass prepares the graph for another, and then either may be the one at fault.
  if (fails(level->first, passes)) return;
  const auto from = [&](int first) { return std::vector(passes.begin() + first, passes.end()); };
  const auto up_to = [&](int end) { return std::vector(passes.begin(), passes.begin() + end); };
  const auto counts = std::views::iota(1, static_cast<int>(passes.size()));
  const auto boundary = [&](auto holds) {
    return static_cast<int>(std::ranges::partition_point(counts, holds) - counts.begin());
  };
  const int first = boundary([&](int n) { return fails(level->first, up_to(n)); });
  // With `first` after `last`, each goes wrong alone, and the earlier one gets to the graph.
  const int last = boundary([&](int n) { return !fails(level->first, from(n)); });
  for (const int index : std::set{std::min(first, last), last})
    explanation.add_passes(passes[index]);
  if (probe.verdict() == Verdict::kMismatch) {
    probe.Pin({level->first, from(last + 1)}, {level->first, from(last)});
  }
}

}  // namespace opdiff
