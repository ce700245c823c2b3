// Runs graphs: by the reference with its bounds, or node by node through a backend's own code.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/case.h"
#include "ops/operator.h"

namespace opdiff {

// The reference's values of a graph, node by node.
class Evaluator {
 public:
  explicit Evaluator(Budget budget = {}, Readings* readings = nullptr)
      : budget_(budget), readings_(readings) {}

  void Define(const std::string& name, Tensor tensor);

  // Defines the outputs of a node whose inputs are defined. A failure defines nothing.
  absl::Status Run(const Node& node, int opset);

  // Null if the value is not defined.
  const Bounded* Find(std::string_view name) const;

  // Without `readings`: the questions (see Readings) that the nodes run so far have raised.
  const std::vector<std::string>& questions() const { return questions_; }

  // The cost of the nodes run so far, in the units of ops/evaluation_quota.h.
  int64_t cost() const { return elements_; }

 private:
  Budget budget_;
  Readings* readings_;
  std::vector<std::string> questions_;
  int64_t elements_ = 0;
  // Totals, which are held to the limits on bounds in core/limits.h.
  int64_t intervals_ = 0;
  double work_ = 0;
  std::map<std::string, Bounded, std::less<>> values_;
};

// Validates a case and computes every value in it. The codes of core/status.h tell failures apart.
absl::StatusOr<Evaluator> Evaluate(const Case& c, Readings* readings = nullptr, Budget budget = {});

// Computes the outputs of one valid node. They arrive as zeros of the inferred types.
using NodeRunner = absl::FunctionRef<absl::Status(const Call&, absl::Span<Tensor>)>;

// Runs a case through `run`, validating each node first. Returns the case's outputs. Without
// `zeros`, a node's outputs arrive unwritten.
absl::StatusOr<std::vector<Tensor>> Interpret(const Case& c, NodeRunner run, bool zeros = true);

// A NodeRunner that gives the reference's answer.
absl::Status RunReference(const Call& call, absl::Span<Tensor> outputs);

}  // namespace opdiff
