#include "ops/draw/case_builder.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/limits.h"

namespace opdiff {

CaseBuilder::CaseBuilder(int onnx_opset, Rng& rng, Budget budget)
    : onnx_opset_(onnx_opset), rng_(rng), values_(budget) {
  constexpr int64_t kRooms[] = {32, 128, 128, 256, 256, 256, 512, 2048};
  scope_.style = SampleStyle(rng);
  scope_.room = rng.Pick(kRooms);
}

CaseBuilder CaseBuilder::ForLargeCase(int onnx_opset, Rng& rng) {
  CaseBuilder builder(onnx_opset, rng);
  builder.outline_.emplace(4 * kMaxRank);
  builder.scope_.recipes = true;
  return builder;
}

absl::Status CaseBuilder::Add(const Operator& op, const Hints& hints) {
  const int opset = op.domain.empty() ? onnx_opset_ : op.LastOpset();
  ABSL_ASSIGN_OR_RETURN(const Schema* schema, op.SchemaAt(opset));
  Draw draw(*schema, opset, hints, scope_, rng_);
  op.generate(draw);
  if (draw.failed()) return Undefined("the draws reached a dead end");
  Node node = draw.TakeNode();
  node.domain = op.domain;
  node.op = op.name;
  if (!hints.consume.empty() && !absl::c_linear_search(node.inputs, hints.consume)) {
    return Undefined("no input fits '", hints.consume, "'");
  }

  // Leaves of a failed node stay in the evaluator, where nothing refers to them.
  const auto run = [&](auto& values) {
    for (const Leaf& leaf : draw.leaves()) values.Define(leaf.value.name, leaf.value.tensor);
    return values.Run(node, opset);
  };
  ABSL_RETURN_IF_ERROR(outline_ ? run(*outline_) : run(values_));

  for (const Leaf& leaf : draw.leaves()) {
    (leaf.constant ? case_.constants : case_.inputs).push_back(leaf.value);
    scope_.values.push_back(leaf.value);
  }
  for (const std::string& name : node.outputs) {
    if (!name.empty()) scope_.values.push_back({name, values().Find(name)->nominal()});
  }
  case_.opsets[op.domain] = opset;
  case_.nodes.push_back(std::move(node));
  return absl::OkStatus();
}

void CaseBuilder::Reserve(const Case& c) {
  for (const Node& node : c.nodes) {
    scope_.reserved.insert(node.inputs.begin(), node.inputs.end());
    scope_.reserved.insert(node.outputs.begin(), node.outputs.end());
  }
}

Case CaseBuilder::Finish(const std::vector<std::string>& also) const {
  Case c = case_;
  for (const Node& producer : c.nodes) {
    for (const std::string& name : producer.outputs) {
      if (name.empty()) continue;
      const bool consumed = std::ranges::any_of(
          c.nodes, [&](const Node& node) { return absl::c_linear_search(node.inputs, name); });
      if (!consumed || absl::c_linear_search(also, name)) c.outputs.push_back({name});
    }
  }
  return c;
}

int SampleOnnxOpset(const Operator& op, Rng& rng) {
  if (!op.domain.empty()) return static_cast<int>(rng.Between(13, 22));
  if (rng.Chance(0.4)) return static_cast<int>(rng.Between(op.FirstOpset(), op.LastOpset()));
  return std::clamp(rng.Pick(op.schemas).since, op.FirstOpset(), op.LastOpset());
}

absl::StatusOr<Case> GenerateSingle(const Operator& op, Rng& rng, const Hints& hints) {
  absl::Status status;
  for (int attempt = 0; attempt < 32; ++attempt) {
    CaseBuilder builder(SampleOnnxOpset(op, rng), rng);
    status = builder.Add(op, hints);
    if (status.ok()) return builder.Finish();
  }
  return At(op.name, status);
}

}  // namespace opdiff
