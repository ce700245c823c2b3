#include "fuzzers/generator.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "fuzzers/perturb.h"

namespace opdiff {
namespace {

std::optional<Plan> TryPlan(const Case& c) {
  const absl::StatusOr<Evaluator> values = Evaluate(c, nullptr, kGenerationBudget);
  if (!values.ok() || c.nodes.empty()) return std::nullopt;
  return PlanOf(c, *values);
}

// Hints for a node that takes `value`: as its first input that fits, or as a later one.
Hints Consuming(const NamedTensor& value, Rng& rng) {
  Hints hints{.consume = value.name};
  if (rng.Chance(0.25)) {
    Dims dims = value.tensor.dims();
    if (dims.size() >= 2 && rng.Chance(0.3))
      std::swap(dims[dims.size() - 1], dims[dims.size() - 2]);
    hints.inputs.push_back(InputHint{.dtype = value.tensor.dtype(), .dims = dims});
  }
  return hints;
}

// A step that takes over the link into `input`, which then reads the step's output.
Step Splice(const Operator* op, InputHint& input, Rng& rng) {
  Step step{op, {.inputs = {input}, .outputs = {absl::StrCat("t", rng.Below(1000))}}};
  step.hints.inputs[0]->formal.clear();
  input.link = step.hints.outputs[0];
  return step;
}

}  // namespace

absl::StatusOr<std::vector<const Operator*>> SelectOperators(
    const std::vector<std::string>& names) {
  const auto selects = [](const std::string& name, const Operator& op) {
    return name == op.name || name == op.family || name == QualifiedName(op.domain, op.name);
  };
  for (const std::string& name : names) {
    if (absl::c_any_of(Operators(), [&](const Operator& op) { return selects(name, op); }))
      continue;
    const auto near = absl::c_find_if(
        Operators(), [&](const Operator& op) { return absl::EqualsIgnoreCase(name, op.name); });
    return Invalid("no operator or family is called '", name, "'; ",
                   near == Operators().end() ? "`opdiff ops` lists them"
                                             : absl::StrCat("did you mean ", near->name, "?"));
  }
  std::vector<const Operator*> ops;
  for (const Operator& op : Operators()) {
    if (names.empty() ||
        absl::c_any_of(names, [&](const auto& name) { return selects(name, op); })) {
      ops.push_back(&op);
    }
  }
  return ops;
}

Generator::Generator(std::vector<const Operator*> ops, int max_nodes)
    : ops_(std::move(ops)), max_nodes_(max_nodes) {}

bool Generator::Covers(const Case& c) const {
  return absl::c_all_of(c.nodes, [&](const Node& node) {
    return absl::c_linear_search(ops_, FindOperator(node.domain, node.op));
  });
}

bool Generator::Grow(CaseBuilder& builder, Rng& rng) const {
  for (int attempt = 0; attempt < 24; ++attempt) {
    const std::vector<NamedTensor>& values = builder.scope().values;
    const NamedTensor& value = rng.Chance(0.8) ? values.back() : rng.Pick(values);
    if (builder.Add(*rng.Pick(ops_), Consuming(value, rng)).ok()) return true;
  }
  return false;
}

Case Generator::Graph(int nodes, Rng& rng) const {
  while (true) {
    const Operator& first = *rng.Pick(ops_);
    CaseBuilder builder(SampleOnnxOpset(first, rng), rng);
    if (!builder.Add(first).ok()) continue;
    while (builder.nodes().size() < nodes && Grow(builder, rng)) {
    }
    std::vector<std::string> also;
    if (rng.Chance(0.15)) also.push_back(rng.Pick(builder.nodes()).outputs[0]);
    return builder.Finish(also);
  }
}

Case Generator::Fresh(Rng& rng) const {
  const bool single = max_nodes_ == 1 || rng.Chance(0.5);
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
    plan.steps.erase(at);
  } else if (!at->hints.outputs.empty()) {
    const std::string& name = at->hints.outputs[0];
    if (std::erase(plan.outputs, name) == 0) plan.outputs.push_back(name);
  }
}

Case Generator::Mutate(const Case& parent, Rng& rng) const {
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
    CaseBuilder builder(plan.onnx_opset, rng);
    AddSteps(plan, builder);
    if (builder.nodes().empty() || (grow && !Grow(builder, rng))) continue;
    Case mutant = builder.Finish(grow ? std::vector<std::string>() : plan.outputs);
    if (mutant != parent) return mutant;
  }
  return Fresh(rng);
}

Case Generator::Cross(const Case& first, const Case& second, Rng& rng) const {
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
    step.hints.consume = plan->steps.back().hints.outputs[0];
  }
  plan->steps.push_back(std::move(step));
  CaseBuilder builder(plan->onnx_opset, rng);
  return AddSteps(*plan, builder) == 0 ? builder.Finish() : Mutate(first, rng);
}

}  // namespace opdiff
