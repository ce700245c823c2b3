#include "backends/client/constant_inputs.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ops/lowering.h"
#include "ops/operator.h"
#include "wire/onnx_import.h"

namespace opdiff {
namespace {

// The values that are not constant, each with the graph input that it is, or "" if it is computed.
using Variables = absl::flat_hash_map<std::string, std::string>;

class OperandFinder {
 public:
  explicit OperandFinder(const v1::DescribeResponse& description) {
    for (const v1::DescribeResponse::Operator& op : description.operators()) {
      for (const int position : op.constant_inputs()) {
        positions_[{CanonicalDomain(op.domain()), op.name()}].push_back(position);
      }
    }
  }

  // Adds to inputs(), and takes those that it already holds as constants. Fails, after visiting
  // every node, if an operand is computed.
  absl::Status Visit(const Case& c) {
    Variables variables;
    for (const NamedTensor& input : c.inputs) {
      if (!inputs_.contains(input.name)) variables[input.name] = input.name;
    }
    return Visit(c.nodes, std::move(variables));
  }

  // The graph inputs that must be constant.
  const std::set<std::string>& inputs() const { return inputs_; }

 private:
  absl::Status Visit(const std::vector<Node>& nodes, Variables variables) {
    absl::Status status;
    for (const Node& node : nodes) {
      status.Update(VisitOperands(node, variables));
      for (const Graph* body : BodiesOf(node)) {
        status.Update(Visit(body->nodes, VariablesIn(*body, node, variables)));
      }
      const bool varies = std::ranges::any_of(
          ValuesRead(node), [&](const std::string& name) { return variables.contains(name); });
      for (const std::string& output : node.outputs) {
        variables.erase(output);
        if (varies && !output.empty()) variables[output] = "";
      }
    }
    return status;
  }

  absl::Status VisitOperands(const Node& node, const Variables& variables) {
    absl::Status status;
    const auto positions = positions_.find(std::pair(node.domain, node.op));
    if (positions == positions_.end()) return status;
    for (const size_t position : positions->second) {
      if (position >= node.inputs.size()) continue;
      const auto operand = variables.find(node.inputs[position]);
      if (operand == variables.end()) continue;
      if (operand->second.empty()) {
        status.Update(Unsupported("it needs input ", position, " of ",
                                  QualifiedName(node.domain, node.op),
                                  " as a constant, and the graph computes it"));
      } else {
        inputs_.insert(operand->second);
      }
    }
    return status;
  }

  // A function's inputs are the operands of its call. Those of any other body change as it loops.
  static Variables VariablesIn(const Graph& body, const Node& node, const Variables& outer) {
    Variables inner = outer;
    for (const NamedTensor& constant : body.constants) inner.erase(constant.name);
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const std::string& name = body.inputs[i].name;
      if (node.domain != kLocalDomain) {
        inner[name] = "";
      } else if (i < node.inputs.size() && outer.contains(node.inputs[i])) {
        inner[name] = outer.at(node.inputs[i]);
      } else {
        inner.erase(name);
      }
    }
    return inner;
  }

  absl::flat_hash_map<std::pair<std::string, std::string>, std::vector<int>> positions_;
  std::set<std::string> inputs_;
};

}  // namespace

bool HasConstantInputs(const v1::DescribeResponse& description) {
  return std::ranges::any_of(description.operators(), [](const v1::DescribeResponse::Operator& op) {
    return !op.constant_inputs().empty();
  });
}

absl::StatusOr<Case> WithConstantInputs(Case c, const v1::DescribeResponse& description,
                                        const ExportOptions& options) {
  if (!HasConstantInputs(description)) return c;
  const Case lowered = Lower(c, [&](const Node& node, DType dtype) {
                         const auto entry = options.native.find({node.domain, node.op});
                         return entry != options.native.end() && entry->second.contains(dtype);
                       }).value_or(c);
  OperandFinder finder(description);
  // An operand may be computed from nothing but inputs that the first visit has made constants.
  if (!finder.Visit(lowered).ok()) ABSL_RETURN_IF_ERROR(finder.Visit(lowered));

  const auto is_constant = [&](const NamedTensor& leaf) {
    return finder.inputs().contains(leaf.name);
  };
  std::vector<Feed>& feeds = c.session.earlier_feeds;
  for (const NamedTensor& input : c.inputs) {
    if (!is_constant(input)) continue;
    const auto differs = [&](const Feed& feed) { return std::ranges::count(feed, input) == 0; };
    if (std::ranges::any_of(feeds, differs)) feeds.clear();
    c.session.symbols.erase(input.name);
    c.constants.push_back(input);
  }
  std::erase_if(c.inputs, is_constant);
  for (Feed& feed : feeds) std::erase_if(feed, is_constant);
  return c;
}

}  // namespace opdiff
