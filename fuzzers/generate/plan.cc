#include "fuzzers/generate/plan.h"

#include <algorithm>
#include <set>

namespace opdiff {

Plan PlanOf(const Case& c, const Evaluator& values) {
  Plan plan{.onnx_opset = c.opsets.contains("") ? c.opsets.at("") : kUsualOpset};
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    plan.steps.push_back({FindOperator(c.nodes[i].domain, c.nodes[i].op), HintsFor(c, i, values)});
  }
  for (const Output& output : c.outputs) plan.outputs.push_back(output.name);
  plan.session = c.session;
  if (!c.session.earlier_feeds.empty()) plan.fed = c.inputs;
  return plan;
}

int FirstOpset(const Plan& plan) {
  int first = 0;
  for (const Step& step : plan.steps) {
    if (step.op->domain.empty()) first = std::max(first, step.op->FirstOpset());
  }
  return first;
}

int AddSteps(const Plan& plan, CaseBuilder& builder) {
  auto& reserved = builder.scope().reserved;
  for (const Step& step : plan.steps) {
    reserved.insert(step.hints.outputs.begin(), step.hints.outputs.end());
    for (const std::optional<InputHint>& input : step.hints.inputs) {
      if (input) reserved.insert(input->link);
    }
  }
  int left_out = 0;
  for (const Step& step : plan.steps) {
    bool added = false;
    for (int attempt = 0; attempt < (step.hints.simplest ? 1 : 3) && !added; ++attempt) {
      added = builder.Add(*step.op, step.hints).ok();
    }
    left_out += added ? 0 : 1;
  }
  return left_out;
}

absl::StatusOr<Case> Build(const Plan& plan, Rng& rng) {
  CaseBuilder builder(plan.onnx_opset, rng);
  AddSteps(plan, builder);
  if (builder.nodes().empty()) return Undefined("no node of the plan could be drawn");
  return builder.Finish(plan.outputs);
}

Oracle Finished(CaseBuilder& builder, const std::vector<std::string>& also) {
  return {builder.Finish(also), builder.TakeValues()};
}

std::vector<InputHint> Leaves(const Plan& plan) {
  std::set<std::string> seen;
  std::vector<InputHint> leaves;
  for (const Step& step : plan.steps) {
    for (const std::optional<InputHint>& input : step.hints.inputs) {
      if (input && seen.insert(input->link).second) leaves.push_back(*input);
    }
    seen.insert(step.hints.outputs.begin(), step.hints.outputs.end());
  }
  return leaves;
}

void ForEachInput(Plan& plan, absl::FunctionRef<void(InputHint&)> visit) {
  for (Step& step : plan.steps) {
    for (std::optional<InputHint>& input : step.hints.inputs) {
      if (input) visit(*input);
    }
  }
}

void ReplaceType(Plan& plan, DType from, DType to) {
  ForEachInput(plan, [&](InputHint& input) {
    if (input.dtype == from) input.dtype = to;
  });
  for (Step& step : plan.steps) {
    for (auto& [name, value] : step.hints.attributes) {
      if (name == "to" && value == Attribute(static_cast<int64_t>(from))) {
        value = static_cast<int64_t>(to);
      } else if (auto* tensor = std::get_if<Tensor>(&value); tensor && tensor->dtype() == from) {
        *tensor = Refit(*tensor, {to, tensor->dims()});
      }
    }
  }
}

}  // namespace opdiff
