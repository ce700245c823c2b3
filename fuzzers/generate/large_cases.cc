#include "fuzzers/generate/large_cases.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "checker/stand_ins.h"
#include "core/first_named.h"
#include "fuzzers/generate/common_operators.h"
#include "fuzzers/generate/extents.h"
#include "ops/control/operators.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// For each type.
constexpr size_t kPlansOfOperator = 8;
constexpr size_t kPlansOfGraphs = 64;
constexpr size_t kMostGraphNodes = 12;
constexpr size_t kMostParts = 2000;

// What any attempt costs, and one that is run, in the unit of LargeCase::cost.
constexpr double kAttemptCost = 500;
constexpr double kRunCost = 4000;
constexpr double kMostPartCost = 0x1p26;

constexpr double kCommonWeight = 5;
constexpr double kGraphWeight = 40;

DType TypeOf(const Oracle& oracle) {
  const Node& node = oracle.subject().nodes[0];
  return oracle.values()
      .Find(FirstNamed(node.inputs.empty() ? node.outputs : node.inputs))
      ->dtype();
}

// How much of real models is in this type.
double WeightOf(DType dtype) {
  constexpr DTypeSet kUsual = {DType::kInt8, DType::kUint8, DType::kInt32, DType::kInt64};
  return dtype == DType::kFloat32   ? 8
         : dtype == DType::kFloat16 ? 3
         : kUsual.contains(dtype)   ? 1
                                    : 0.25;
}

// An empty tensor would stay empty, and an open question would be all that a large case showed.
bool IsWorthGrowing(const Oracle& oracle) {
  const Case& c = oracle.subject();
  const auto empty = [](const NamedTensor& leaf) { return leaf.tensor.size() == 0; };
  return c.nodes.size() <= kMostGraphNodes && !HasControlFlow(c) && oracle.questions().empty() &&
         std::ranges::none_of(c.inputs, empty) &&
         std::ranges::none_of(oracle.expected(), [](const Bounded& y) { return y.size() == 0; });
}

// Moves one length of the inputs, as another batch or sequence would.
void VaryLength(Plan& plan, Rng& rng) {
  std::vector<int64_t> lengths;
  for (const InputHint& leaf : Leaves(plan)) {
    if (leaf.constant != true) lengths.insert(lengths.end(), leaf.dims->begin(), leaf.dims->end());
  }
  if (lengths.empty()) return;
  const int64_t from = rng.Pick(lengths);
  const int64_t to = SampleLengthNear(static_cast<double>(from) * rng.Uniform(0.5, 3) + 1, rng);
  if (from > 1) return SetEveryExtent(plan, from, to);
  ForEachInput(plan, [&](InputHint& input) {
    if (input.constant != true && input.dims->size() > 1 && input.dims->front() == 1) {
      input.dims->front() = to;
    }
  });
}

}  // namespace

void LargeCases::Offer(const Oracle& passed, Rng& rng) {
  const Case& c = passed.subject();
  const bool graph = c.nodes.size() > 1;
  const std::string name = graph ? "" : QualifiedName(c.nodes[0].domain, c.nodes[0].op);
  const size_t most = graph ? kPlansOfGraphs : kPlansOfOperator;
  if (!IsWorthGrowing(passed)) return;
  Subject& subject = operators_[name];
  std::vector<Plan>& plans = subject.plans[TypeOf(passed)];
  const bool full = plans.size() == most;
  if (full && !rng.Chance(0.25)) return;
  const Operator& op = *FindOperator(c.nodes[0].domain, c.nodes[0].op);
  // Products have the most sizes to vary.
  const double sizes = op.MultipliesMatrices() ? 2 : 1;
  subject.weight = graph ? kGraphWeight : (IsCommon(op) ? kCommonWeight : 1) * sizes;
  (full ? plans[rng.Below(std::ssize(plans))] : plans.emplace_back()) = PlanOf(c, passed.values());
}

void LargeCases::AddModelPart(std::string part) {
  if (parts_.size() < kMostParts && std::ranges::count(parts_, part) == 0) {
    parts_.push_back(std::move(part));
  }
}

std::optional<Case> LargeCases::Next(const Generator& generator, Rng& rng) {
  const bool of_model = !parts_.empty() && (operators_.empty() || parts_run_ < parts_.size() ||
                                            2 * spent_on_parts_ < spent_);
  const double before = spent_;
  spent_ += kAttemptCost;
  if (empty()) return std::nullopt;
  std::optional<Case> c = of_model ? NextOfModel(rng) : NextGrown(generator, rng);
  if (of_model) spent_on_parts_ += spent_ - before;
  return c;
}

std::optional<Case> LargeCases::NextGrown(const Generator& generator, Rng& rng) {
  size_t size = 0;
  const auto behind = [&](size_t k) {
    // With the cost of the case to come, so that a short run has none that would outlast it.
    const auto next = static_cast<double>(kSizeClasses[k].most());
    return (spent_by_size_[k] + next) / kSizeClasses[k].share;
  };
  for (size_t k = 1; k < kSizeClasses.size(); ++k) size = behind(k) < behind(size) ? k : size;

  Subject* subject = nullptr;
  double least = INFINITY;
  for (auto& [name, one] : operators_) {
    const double due = (one.turns[size] + rng.Uniform(0.5, 1)) / one.weight;
    if (due < least) std::tie(subject, least) = std::pair(&one, due);
  }
  std::optional<LargeCase> large = Grow(*subject, size, rng);
  if (large && !generator.Covers(large->value)) large.reset();
  const auto longest = static_cast<double>(kSizeClasses[size].most());
  const double cost = large ? kRunCost + large->cost : longest / 64;
  subject->turns[size] += large ? std::clamp(large->cost / longest / 2, 0.5, 1.5) : 0.1;
  spent_by_size_[size] += cost;
  spent_ += cost;
  return large ? std::optional(std::move(large->value)) : std::nullopt;
}

std::optional<LargeCase> LargeCases::Grow(Subject& subject, size_t size, Rng& rng) {
  std::map<std::string, double>& tried = subject.tried[size];
  const auto due = [&](const std::string& what, double weight) {
    return (tried[what] + rng.Uniform(0.5, 1)) / weight;
  };
  DType dtype = DType::kFloat32;
  double least = INFINITY;
  for (const auto& [other, plans] : subject.plans) {
    const double score = due(std::string(Name(other)), WeightOf(other));
    if (score < least) std::tie(dtype, least) = std::pair(other, score);
  }
  const Plan* plan = &rng.Pick(subject.plans.at(dtype));
  const SizeClass& sizes = kSizeClasses[size];
  const std::vector<Growth> growths = GrowthsOf(*plan, sizes);
  const Growth* growth = nullptr;
  least = INFINITY;
  for (const Growth& other : growths) {
    // Graphs share no roles, so theirs are chosen by weight alone.
    const double score = plan->steps.size() > 1 ? -std::log(rng.Uniform(0, 1)) / other.weight
                                                : due(other.role, other.weight);
    if (score < least) std::tie(growth, least) = std::pair(&other, score);
  }
  if (growth == nullptr) return std::nullopt;

  Plan grown = *plan;
  growth->apply(grown, rng);
  const double most_cost = growth->most_cost * static_cast<double>(sizes.most()) + 16 * kRunCost;
  std::optional<LargeCase> large = BuildLarge(std::move(grown), most_cost, rng);
  // Drawing repairs a hint that cannot be followed, and the case is then small or in pieces.
  const auto least_cost = static_cast<double>(sizes.least()) / 4;
  if (large &&
      ((!growth->at_any_size && large->cost < least_cost) || CountParts(large->value) > 1)) {
    large.reset();
  }
  if (plan->steps.size() == 1) tried[growth->role] += large ? 1 : 0.4;
  tried[std::string(Name(dtype))] += large ? 1 : 0.2;
  return large;
}

std::optional<Case> LargeCases::NextOfModel(Rng& rng) {
  const bool first_time = parts_run_ < parts_.size();
  v1::Case message;
  if (!message.ParseFromString(first_time ? parts_[parts_run_++] : rng.Pick(parts_))) {
    return std::nullopt;
  }
  absl::StatusOr<Case> part = FromProto(message);
  const std::optional<Evaluator> values = part.ok() ? StandInValues(*part) : std::nullopt;
  if (!values) return std::nullopt;
  spent_ += kRunCost + static_cast<double>(LeafElements(*part));
  if (first_time) return *std::move(part);
  Plan plan = PlanOf(*part, *values);
  if (rng.Chance(0.4)) VaryLength(plan, rng);
  std::optional<LargeCase> varied = BuildLarge(std::move(plan), kMostPartCost, rng);
  if (!varied) return std::nullopt;
  spent_ += varied->cost;
  return std::move(varied->value);
}

}  // namespace opdiff
