// A case as hints: the form in which it is mutated and shrunk.
#pragma once

#include <string>
#include <vector>

#include "checker/oracle.h"
#include "core/case.h"
#include "core/rng.h"
#include "ops/draw/case_builder.h"
#include "ops/draw/hints.h"

namespace opdiff {

// The opset of a case that needs no particular one.
inline constexpr int kUsualOpset = 19;

struct Step {
  const Operator* op = nullptr;
  Hints hints;
};

struct Plan {
  int onnx_opset = 0;
  std::vector<Step> steps;
  // Values that are outputs of the graph even if a node consumes them.
  std::vector<std::string> outputs;
  // The session of the case that the plan came from, and that case's inputs. Build ignores them.
  Session session;
  Feed fed;
  // For shrinking: whether the rebuilt case may be too large for bounds.
  bool may_lack_bounds = false;
};

// The plan that rebuilds a valid case, given its values.
Plan PlanOf(const Case& c, const Evaluator& values);

// The first ONNX opset at which all of the plan's operators are generated.
int FirstOpset(const Plan& plan);

// Adds the plan's nodes. One that cannot be drawn is left out, and its consumers get a new input
// with the values that they were hinted. Returns how many were left out.
int AddSteps(const Plan& plan, CaseBuilder& builder);

// The case, or an error if no node could be drawn.
absl::StatusOr<Case> Build(const Plan& plan, Rng& rng);

// The case that a builder has drawn, with the values that it has computed on the way.
Oracle Finished(CaseBuilder& builder, const std::vector<std::string>& also = {});

// The hints of the inputs that no step produces, each once.
std::vector<InputHint> Leaves(const Plan& plan);

// Calls `visit` on the hint of every input of every step.
void ForEachInput(Plan& plan, absl::FunctionRef<void(InputHint&)> visit);

// Changes a type everywhere: in inputs, and in the attributes that name or hold it.
void ReplaceType(Plan& plan, DType from, DType to);

}  // namespace opdiff
