#include "triage/explain/describe.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "ops/operator.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {

v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                            v1::Trigger trigger, v1::Explanation explanation, bool minimal) {
  for (std::string& words : ConditionWords(trigger, /*brief=*/false)) {
    if (minimal) explanation.add_conditions(std::move(words));
  }
  *explanation.mutable_precision() = ToProto(backend.precision);
  v1::Failure failure;
  *failure.mutable_trigger() = std::move(trigger);
  *failure.mutable_example() = ToProto(c);
  v1::Finding& finding = *failure.mutable_finding();
  *finding.mutable_explanation() = std::move(explanation);
  finding.set_backend(backend.name);
  finding.set_backend_family(backend.family);
  finding.set_backend_version(backend.version);
  finding.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
  finding.set_detail(ToUtf8(judgement.detail));
  finding.set_hits(1);
  for (const Node* node : WithNestedNodes(c.nodes)) finding.add_ops(ToUtf8(node->op));
  finding.set_title(ToUtf8(TitleOf(failure, judgement)));
  return failure;
}

std::string OperatorNames(const Case& c) {
  return absl::StrJoin(c.nodes, " ", [](std::string* out, const Node& node) { *out += node.op; });
}

std::string OperatorsAndModes(const Case& c) {
  return absl::StrJoin(c.nodes, " ", [&](std::string* out, const Node& node) {
    *out += node.op;
    const Operator* op = FindOperator(node.domain, node.op);
    const auto schema = op != nullptr ? op->SchemaAt(c.opsets.at(node.domain)) : Unsupported("");
    if (!schema.ok()) return;
    for (const auto& [name, value] : node.attributes) {
      const AttributeSchema* attribute = (*schema)->FindAttribute(name);
      if (attribute == nullptr || attribute->fallback == value || attribute->required) continue;
      const bool mode =
          std::ranges::count(op->quantities, name) == 0 &&
          (KindOf(value) == AttributeKind::kInt || KindOf(value) == AttributeKind::kString);
      if (mode) absl::StrAppend(out, ",", name, "=", ToString(value));
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Formal* formal = (*schema)->Input(i);
      if (formal != nullptr && formal->arity == Formal::Arity::kOptional &&
          !node.inputs[i].empty()) {
        absl::StrAppend(out, ",", formal->name);
      }
    }
  });
}

std::string OperatorOrGraph(const Case& c) {
  return c.nodes.size() == 1 ? c.nodes[0].op : "a graph";
}

bool IsWorthKeeping(const Outcome& outcome) {
  constexpr int64_t kMaxKeptElements = 1 << 16;
  return std::ranges::all_of(
      outcome.outputs, [](const Tensor& output) { return output.size() <= kMaxKeptElements; });
}

v1::Judgement ToProto(const Opinion& opinion, const Case& c, bool with_outputs) {
  v1::Judgement message;
  message.set_backend(opinion.backend.name);
  message.set_verdict(static_cast<v1::Verdict>(opinion.judgement.verdict));
  message.set_detail(ToUtf8(opinion.judgement.detail));
  const Judgement& judgement = opinion.judgement;
  message.set_basis(static_cast<v1::Basis>(judgement.basis));
  if (judgement.errors) {
    message.set_error(judgement.errors->error);
    message.set_rounding(judgement.errors->rounding);
  }
  if (judgement.first_node && IsFailure(judgement.verdict)) {
    message.set_first_node(ToUtf8(NodeName(c, *judgement.first_node)));
  }
  for (const NodeJudgement& node : judgement.nodes) {
    v1::NodeError& added = *message.add_nodes();
    added.set_node(ToUtf8(NodeName(c, node.node)));
    added.set_op(ToUtf8(c.nodes[node.node].op));
    added.set_verdict(static_cast<v1::Verdict>(node.verdict));
    added.set_error(node.errors.error);
    added.set_rounding(node.errors.rounding);
  }
  const std::vector<Tensor>& outputs = opinion.outcome.outputs;
  for (size_t k = 0; k < outputs.size() && with_outputs; ++k) {
    *message.add_outputs() = ToProto(outputs[k], k < c.outputs.size() ? c.outputs[k].name : "");
  }
  return message;
}

v1::Failure DescribeAsItIs(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                           std::string_view cause, v1::Explanation explanation) {
  v1::Trigger trigger;
  trigger.set_message(ToUtf8(cause));
  return DescribeFailure(c, backend, judgement, std::move(trigger), std::move(explanation));
}

v1::Failure DescribeOutvoted(const Case& c, const std::vector<Opinion>& opinions) {
  v1::Explanation explanation;
  for (const Opinion& opinion : opinions) *explanation.add_opinions() = ToProto(opinion, c);
  return DescribeAsItIs(c, opinions.back().backend, opinions.back().judgement, OperatorOrGraph(c),
                        explanation);
}

}  // namespace opdiff
