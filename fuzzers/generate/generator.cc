#include "fuzzers/generate/generator.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/first_named.h"
#include "fuzzers/generate/common_operators.h"
#include "fuzzers/generate/grower.h"
#include "fuzzers/generate/nest.h"
#include "fuzzers/generate/perturb.h"
#include "fuzzers/generate/seeds.h"
#include "ops/control/operators.h"

namespace opdiff {
namespace {

constexpr double kIdiomShare = 1.0 / 3;
constexpr int kNestingAttempts = 64;

// For the bodies, if only structural operators are chosen.
constexpr const char* kBodyOperators[] = {"Add",       "Cast", "Concat",  "MatMul",   "Mul",
                                          "ReduceSum", "Relu", "Reshape", "Transpose"};

std::optional<Plan> TryPlan(const Oracle& oracle) {
  const Case& c = oracle.subject();
  if (!oracle.status().ok() || HasControlFlow(c) || c.nodes.empty()) return std::nullopt;
  return PlanOf(c, oracle.values());
}

// A common operator is about twice as likely as another.
const Operator& PickAnchor(const std::vector<const Operator*>& ops, Rng& rng) {
  while (true) {
    const Operator& op = *rng.Pick(ops);
    if (IsCommon(op) || rng.Chance(0.5)) return op;
  }
}

// A step that takes over the link into `input`, which then reads the step's output.
Step Splice(const Operator* op, InputHint& input, Rng& rng) {
  Step step{op, {.inputs = {input}, .outputs = {absl::StrCat("t", rng.Below(1000))}}};
  step.hints.inputs[0]->formal.clear();
  input.link = FirstNamed(step.hints.outputs);
  return step;
}

// Removes a step. Its consumers read its first input instead, where that fits them.
void Bypass(Plan& plan, std::vector<Step>::iterator at) {
  const Hints hints = std::move(at->hints);
  plan.steps.erase(at);
  if (hints.inputs.empty() || !hints.inputs[0] || hints.outputs.empty()) return;
  ForEachInput(plan, [&](InputHint& input) {
    if (input.link == FirstNamed(hints.outputs)) input.link = hints.inputs[0]->link;
  });
}

}  // namespace

int CountParts(const Case& c) {
  std::vector<std::set<std::string>> parts;
  for (const Node& node : c.nodes) {
    const std::vector<std::string> read = ValuesRead(node);
    std::set<std::string> joined(read.begin(), read.end());
    joined.insert(node.outputs.begin(), node.outputs.end());
    joined.erase("");
    std::erase_if(parts, [&](const std::set<std::string>& part) {
      if (absl::c_none_of(read, [&](const auto& x) { return part.contains(x); })) return false;
      joined.insert(part.begin(), part.end());
      return true;
    });
    parts.push_back(std::move(joined));
  }
  return static_cast<int>(parts.size());
}

absl::StatusOr<std::vector<const Operator*>> SelectOperators(
    const std::vector<std::string>& names) {
  std::vector<const Operator*> ops;
  for (const auto* all : {&Operators(), &StructuralOperators()}) {
    for (const Operator& op : *all) ops.push_back(&op);
  }
  const auto selects = [](const std::string& name, const Operator* op) {
    // "Div" is ONNX's, and not also CANN's operator of that name.
    const bool by_bare_name = name == op->name && FindOperator(kOnnxDomain, name) == nullptr;
    return by_bare_name || name == op->family || name == QualifiedName(op->domain, op->name);
  };
  for (const std::string& name : names) {
    if (absl::c_any_of(ops, [&](const Operator* op) { return selects(name, op); })) continue;
    const auto near = absl::c_find_if(
        ops, [&](const Operator* op) { return absl::EqualsIgnoreCase(name, op->name); });
    return Invalid("no operator or family is called '", name, "'; ",
                   near == ops.end() ? "`opdiff ops` lists them"
                                     : absl::StrCat("did you mean ", (*near)->name, "?"));
  }
  std::erase_if(ops, [&](const Operator* op) {
    return !names.empty() &&
           absl::c_none_of(names, [&](const auto& name) { return selects(name, op); });
  });
  return ops;
}

Generator::Generator(std::vector<const Operator*> ops, int max_nodes, TypeLimits limits)
    : ops_(std::move(ops)), max_nodes_(max_nodes), limits_(std::move(limits)) {
  absl::c_copy_if(ops_, std::back_inserter(structural_),
                  [](const Operator* op) { return op->structural; });
  if (max_nodes > 1 || structural_.size() == ops_.size()) {
    nested_share_ = static_cast<double>(structural_.size()) / static_cast<double>(ops_.size());
  }
  std::erase_if(ops_, [](const Operator* op) { return op->structural; });
  if (ops_.empty()) {
    for (const char* name : kBodyOperators) ops_.push_back(FindOperator(kOnnxDomain, name));
  }
  if (max_nodes == 1) return;
  for (const Idiom& idiom : Idioms()) {
    if (std::optional<Pattern> pattern = Pattern::For(idiom, ops_)) {
      patterns_.push_back(*std::move(pattern));
    }
  }
}

bool Generator::Selects(const Node& node) const {
  return absl::c_linear_search(ops_, FindOperator(node.domain, node.op));
}

bool Generator::Covers(const Case& c) const {
  const auto chosen = [&](const Node* node) {
    return Selects(*node) || absl::c_linear_search(structural_, FindStructural(*node));
  };
  return absl::c_all_of(WithNestedNodes(c.nodes), chosen) && limits_.Admit(c);
}

std::optional<Case> Generator::Rebuild(Plan plan, Rng& rng) const {
  limits_.Impose(plan, rng);
  // A type, or the operator itself, may have come with a later opset.
  plan.onnx_opset = std::max(plan.onnx_opset, FirstOpset(plan));
  absl::StatusOr<Case> c = Build(plan, rng);
  return c.ok() && limits_.Admit(*c) ? std::optional(*std::move(c)) : std::nullopt;
}

// The graph is built around one node, whose operator picks the opset and the kind of tensor. Were
// that node always the first, operators that need a certain rank or type would seldom follow
// others.
std::optional<Oracle> Generator::TryGraph(int nodes, Rng& rng) const {
  const std::vector<const Operator*> ops = limits_.Choose(ops_, rng);
  const Operator& anchor = PickAnchor(ops, rng);
  const int opset = SampleOnnxOpset(anchor, rng);
  CaseBuilder alone(opset, rng);
  if (nodes == 1) return alone.Add(anchor).ok() ? std::optional(Finished(alone)) : std::nullopt;

  Grower grower(ops, opset, rng);
  Hints hints;
  if (rng.Chance(0.6) && alone.Add(anchor).ok() && !alone.nodes()[0].inputs.empty()) {
    const Tensor& x = alone.values().Find(alone.nodes()[0].inputs[0])->nominal();
    int64_t producers = x.size() == 0 ? 0 : rng.Between(1, std::min(nodes - 1, 2));
    for (; producers > 0 && grower.AddProducer(x.type()); --producers) {
      hints.consume = grower.Last().name;
    }
  }
  if (!grower.AddTelling(anchor, hints) && !grower.AddTelling(anchor, hints) &&
      hints.consume.empty()) {
    return std::nullopt;
  }
  while (grower.builder().nodes().size() < nodes && grower.AddConsumer()) {
  }
  std::vector<std::string> also;
  if (rng.Chance(0.15)) also.push_back(rng.Pick(grower.builder().nodes()).outputs[0]);
  return Finished(grower.builder(), also);
}

Oracle Generator::Graph(int nodes, Rng& rng) const {
  while (true) {
    std::optional<Oracle> c = TryGraph(nodes, rng);
    if (c && limits_.Admit(c->subject())) return *std::move(c);
  }
}

std::optional<Oracle> Generator::TryIdiom(Rng& rng) const {
  const Pattern& pattern = rng.Pick(patterns_);
  for (int attempt = 0; attempt < 4; ++attempt) {
    std::optional<Oracle> c = pattern.Draw(ops_, rng);
    if (c && !limits_.Admit(c->subject())) {
      const std::optional<Plan> plan = TryPlan(*c);
      const std::optional<Case> rebuilt = plan ? Rebuild(*plan, rng) : std::nullopt;
      if (!rebuilt || CountParts(*rebuilt) > 1) continue;
      c.emplace(*rebuilt);
    }
    if (!c) continue;
    // A near miss, which an optimiser must tell from the pattern that it may rewrite.
    std::optional<Oracle> mutant = rng.Chance(0.5) ? TryMutant(*c, rng) : std::nullopt;
    return mutant ? std::move(mutant) : std::move(c);
  }
  return std::nullopt;
}

// Nests the case once, and at times again.
std::optional<Oracle> Generator::TryNested(Case c, Rng& rng) const {
  std::optional<Case> nested;
  do {
    const Operator& op = *rng.Pick(structural_);
    std::optional<Case> next;
    for (int attempt = 0; attempt < 4 && !next; ++attempt) next = Nest(c, op, rng);
    if (!next) break;
    nested = c = *std::move(next);
  } while (rng.Chance(0.3));
  return nested ? std::optional(Oracle(*std::move(nested))) : std::nullopt;
}

Oracle Generator::Fresh(Rng& rng) const {
  if (nested_share_ == 0 || !rng.Chance(nested_share_)) return FreshPlain(rng);
  for (int attempt = 0; attempt < kNestingAttempts; ++attempt) {
    if (std::optional<Oracle> c = TryNested(FreshPlain(rng).subject(), rng)) return *std::move(c);
  }
  return FreshPlain(rng);
}

Oracle Generator::FreshPlain(Rng& rng) const {
  if (!patterns_.empty() && rng.Chance(kIdiomShare)) {
    if (std::optional<Oracle> c = TryIdiom(rng)) return *std::move(c);
  }
  const bool single = max_nodes_ == 1 || rng.Chance(0.6);
  return Graph(single ? 1 : static_cast<int>(rng.Between(2, max_nodes_)), rng);
}

const Operator* Generator::Relative(const Operator& op, Rng& rng) const {
  std::vector<const Operator*> family;
  absl::c_copy_if(ops_, std::back_inserter(family),
                  [&](const Operator* other) { return other->family == op.family; });
  return family.empty() || rng.Chance(0.2) ? rng.Pick(ops_) : rng.Pick(family);
}

void Generator::Restructure(Plan& plan, Rng& rng) const {
  const auto at = plan.steps.begin() + rng.Below(std::ssize(plan.steps));
  std::vector<std::optional<InputHint>>& inputs = at->hints.inputs;
  const double kind = rng.Uniform(0, 1);
  if (kind < 0.4) {
    at->op = Relative(*at->op, rng);
    for (std::optional<InputHint>& input : inputs) {
      if (input && at->op->schemas.back().InputIndex(input->formal) < 0) input->formal.clear();
    }
  } else if (kind < 0.7 && plan.steps.size() < max_nodes_ && !inputs.empty()) {
    std::optional<InputHint>& input = inputs[rng.Chance(0.7) ? 0 : rng.Below(std::ssize(inputs))];
    if (input) plan.steps.insert(at, Splice(rng.Pick(ops_), *input, rng));
  } else if (kind < 0.9 && plan.steps.size() > 1) {
    Bypass(plan, at);
  } else if (!at->hints.outputs.empty()) {
    const std::string& name = FirstNamed(at->hints.outputs);
    if (std::erase(plan.outputs, name) == 0) plan.outputs.push_back(name);
  }
}

std::optional<Oracle> Generator::TryMutant(const Oracle& parent, Rng& rng) const {
  const std::optional<Plan> original = TryPlan(parent);
  for (int attempt = 0; original && attempt < 4; ++attempt) {
    Plan plan = *original;
    const bool grow = plan.steps.size() < max_nodes_ && rng.Chance(0.12);
    for (int64_t changes = grow ? 0 : rng.Between(1, 2); changes > 0; --changes) {
      if (rng.Chance(0.2)) {
        Restructure(plan, rng);
      } else {
        Perturb(plan, rng);
      }
    }
    limits_.Impose(plan, rng);
    const std::vector<const Operator*> ops = grow ? limits_.Choose(ops_, rng) : ops_;
    Grower grower(ops, plan.onnx_opset, rng);
    AddSteps(plan, grower.builder());
    if (grower.builder().nodes().empty() || (grow && !grower.AddConsumer())) continue;
    Oracle mutant = Finished(grower.builder(), grow ? std::vector<std::string>() : plan.outputs);
    const Case& c = mutant.subject();
    const bool connected = c.nodes.size() == 1 || CountParts(c) <= CountParts(parent.subject());
    if (c != parent.subject() && connected && limits_.Admit(c)) return mutant;
  }
  return std::nullopt;
}

// The nodes that ran are regenerated as a plain case, which is mutated and nested anew.
Oracle Generator::MutateNested(const Oracle& parent, Rng& rng) const {
  const std::vector<Case> parts = HasControlFlow(parent.plain())
                                      ? std::vector<Case>()
                                      : AdaptedSeeds(parent.plain(), *this, rng);
  if (parts.empty() || structural_.empty() || parts[0].nodes.size() > 2 * max_nodes_)
    return Fresh(rng);
  const Oracle part(parts[0]);
  std::optional<Oracle> mutant = TryNested(TryMutant(part, rng).value_or(part).subject(), rng);
  return mutant ? *std::move(mutant) : Fresh(rng);
}

Oracle Generator::Mutate(const Oracle& parent, Rng& rng) const {
  if (HasControlFlow(parent.subject())) return MutateNested(parent, rng);
  std::optional<Oracle> mutant = TryMutant(parent, rng);
  if (mutant && nested_share_ > 0 && rng.Chance(nested_share_))
    mutant = TryNested(mutant->subject(), rng);
  return mutant ? *std::move(mutant) : Fresh(rng);
}

Oracle Generator::Cross(const Oracle& first, const Oracle& second, Rng& rng) const {
  std::optional<Plan> plan = TryPlan(first);
  const std::optional<Plan> donor = TryPlan(second);
  if (!plan || !donor) return Fresh(rng);
  Step step = rng.Pick(donor->steps);
  if (step.hints.inputs.empty()) return Mutate(first, rng);
  if (plan->steps.size() >= max_nodes_) plan->steps.pop_back();
  step.hints.outputs.assign(step.hints.outputs.size(), "");
  for (std::optional<InputHint>& input : step.hints.inputs) {
    if (input) input->link.clear();
  }
  if (!plan->steps.empty()) {
    step.hints.inputs[0].reset();
    step.hints.consume = FirstNamed(plan->steps.back().hints.outputs);
  }
  plan->steps.push_back(std::move(step));
  limits_.Impose(*plan, rng);
  CaseBuilder builder(plan->onnx_opset, rng);
  if (AddSteps(*plan, builder) > 0) return Mutate(first, rng);
  Oracle cross = Finished(builder);
  const bool connected = CountParts(cross.subject()) <= CountParts(first.subject());
  return connected && limits_.Admit(cross.subject()) ? std::move(cross) : Mutate(first, rng);
}

}  // namespace opdiff
