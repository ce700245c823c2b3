// Builds valid cases, one drawn node at a time.
#pragma once

#include <optional>
#include <string>

#include "core/case.h"
#include "core/rng.h"
#include "ops/draw/draw.h"
#include "ops/draw/hints.h"
#include "ops/evaluate.h"
#include "ops/outline.h"

namespace opdiff {

// Generated nodes stay this small, so that a case takes a millisecond or less.
inline constexpr Budget kGenerationBudget{.elements = 1 << 15, .work = 3e5};

class CaseBuilder {
 public:
  // Samples the style of the data and the size of the tensors.
  CaseBuilder(int onnx_opset, Rng& rng, Budget budget = kGenerationBudget);

  // For a case of real size. It computes only the small values that shapes are made of, so it does
  // not notice a fault that only large values show.
  static CaseBuilder ForLargeCase(int onnx_opset, Rng& rng);

  // Draws a node and adds it, with the inputs and constants that it needs. It fails, and adds
  // nothing, if the draws lead to a node that is too large, undefined or not valid at this opset.
  absl::Status Add(const Operator& op, const Hints& hints = {});

  // Keeps new values from taking the names in `c`, which is about to be regenerated.
  void Reserve(const Case& c);

  Scope& scope() { return scope_; }
  const Evaluator& values() const { return outline_ ? outline_->values() : values_; }
  // Null unless it is for a large case.
  const Outliner* outline() const { return outline_ ? &*outline_ : nullptr; }
  // Leaves the builder without values.
  Evaluator TakeValues() { return std::move(values_); }
  const std::vector<Node>& nodes() const { return case_.nodes; }
  int onnx_opset() const { return onnx_opset_; }

  // The case. Its outputs are the values that no node consumes, and those in `also` that exist.
  Case Finish(const std::vector<std::string>& also = {}) const;

 private:
  int onnx_opset_;
  Rng& rng_;
  Scope scope_;
  Evaluator values_;
  // Takes the place of `values_` in a large case.
  std::optional<Outliner> outline_;
  Case case_;
};

// An ONNX opset for a case with `op` in it. Each version of the operator is about as likely.
int SampleOnnxOpset(const Operator& op, Rng& rng);

// A case of one node, from the first of several attempts that succeeds.
absl::StatusOr<Case> GenerateSingle(const Operator& op, Rng& rng, const Hints& hints = {});

}  // namespace opdiff
