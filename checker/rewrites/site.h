// One node of a valid graph without control flow, where an optimiser may rewrite it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff::rewrites {

class Site {
 public:
  // `values` are those of the whole graph.
  Site(const Case& c, const Evaluator& values, size_t index)
      : case_(c), values_(values), index_(index) {}

  const Node& node() const { return case_.nodes[index_]; }
  const Bounded& Value(std::string_view name) const { return *values_.Find(name); }

  // A node of the graph with its operands, for reading its parameters.
  Call CallOf(const Node& node) const;

  // The node that gives a value, if it is of this operator. Otherwise null.
  const Node* Producer(std::string_view name, std::string_view op) const;

  // The nodes that take a value as their first input.
  std::vector<const Node*> Readers(std::string_view name) const;

  // Whether a value is known when the model is loaded.
  bool IsConstant(std::string_view name) const;

  // Whether any Mul or Div of the graph gives a value that is not finite.
  bool HasNonFiniteProduct() const;

  // These add a constant, or a standard node before this one, and return the new value's name.
  std::string Add(Tensor constant);
  std::string Add(std::string op, std::vector<std::string> inputs, Attributes attributes = {});

  // The graph with those additions and `replacement` for this node, less the nodes that no output
  // needs.
  Case Replace(Node replacement) const;

 private:
  std::string NewName();

  const Case& case_;
  const Evaluator& values_;
  const size_t index_;
  int names_ = 0;
  std::vector<NamedTensor> constants_;
  std::vector<Node> nodes_;
};

// `op` is a qualified name, such as "Conv" or "com.microsoft.FusedConv".
bool Is(const Node& node, std::string_view op);

bool AllFinite(const Bounded& x);

inline bool HasInput(const Node& node, size_t index) {
  return index < node.inputs.size() && !node.inputs[index].empty();
}

}  // namespace opdiff::rewrites
