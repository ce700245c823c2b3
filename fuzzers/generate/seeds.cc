#include "fuzzers/generate/seeds.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "ops/control/operators.h"
#include "ops/control/unroll.h"

namespace opdiff {
namespace {

// As long as most idioms.
constexpr size_t kMaxNodes = 24;
constexpr size_t kMaxSeedsPerCase = 8;

// In all the leaves of a seed, and in one leaf that was cropped.
constexpr int64_t kMaxElements = 1 << 14;
constexpr int64_t kCroppedElements = 1 << 10;

Dims Cropped(Dims dims, int64_t longest) {
  for (int64_t& length : dims) length = std::min(length, longest);
  return dims;
}

// One limit for every axis keeps equal lengths equal, as channels must be.
void Crop(Plan& plan) {
  int64_t longest = kCroppedElements;
  ForEachInput(plan, [&](const InputHint& input) {
    while (input.dims && longest > 2 &&
           ElementCount(Cropped(*input.dims, longest)) > kCroppedElements) {
      longest /= 2;
    }
  });
  ForEachInput(plan, [&](InputHint& input) {
    if (input.dims) input.dims = Cropped(*input.dims, longest);
  });
}

// The values of a case are not computed: a run of nodes gets them as it is regenerated.
class Planner {
 public:
  explicit Planner(const Case& c) : case_(c) {
    for (const auto& [name, tensor] : c.inputs) leaves_[name] = {&tensor, false};
    for (const auto& [name, tensor] : c.constants) leaves_[name] = {&tensor, true};
  }

  Plan Of(absl::Span<const Node* const> nodes) const {
    const int opset = case_.opsets.contains("") ? case_.opsets.at("") : kUsualOpset;
    Plan plan{.onnx_opset = std::clamp(opset, kOldestOnnxOpset, NewestOnnxOpset())};
    for (const Node* node : nodes) plan.steps.push_back(StepOf(*node));
    Crop(plan);
    ForEachInput(plan, [&](InputHint& input) {
      if (input.dims)
        input.values = Refit(*leaves_.at(input.link).first, {*input.dtype, *input.dims});
    });
    return plan;
  }

 private:
  Step StepOf(const Node& node) const {
    Step step{FindOperator(node.domain, node.op),
              {.attributes = node.attributes, .outputs = node.outputs, .complete = true}};
    for (const std::string& name : node.inputs) {
      std::optional<InputHint>& hint = step.hints.inputs.emplace_back();
      if (name.empty()) continue;
      hint = {.link = name};
      if (const auto leaf = leaves_.find(name); leaf != leaves_.end()) {
        const auto [tensor, constant] = leaf->second;
        hint = {
            .link = name, .dtype = tensor->dtype(), .dims = tensor->dims(), .constant = constant};
      }
    }
    return step;
  }

  const Case& case_;
  // Each with whether it is a constant.
  absl::flat_hash_map<std::string, std::pair<const Tensor*, bool>> leaves_;
};

}  // namespace

bool IsSeed(const Case& c, const Generator& generator) {
  const bool old = c.opsets.contains("") && c.opsets.at("") < kOldestOnnxOpset;
  return !c.nodes.empty() && c.nodes.size() <= kMaxNodes && LeafElements(c) <= kMaxElements &&
         !old && Evaluate(c, nullptr, kGenerationBudget).ok() && generator.Covers(c);
}

std::vector<Case> AdaptedSeeds(const Case& c, const Generator& generator, Rng& rng) {
  if (HasControlFlow(c)) {
    if (const absl::StatusOr<Unrolled> unrolled = Unroll(c); unrolled.ok())
      return AdaptedSeeds(unrolled->plain, generator, rng);
  }
  std::vector<const Node*> nodes;
  for (const Node& node : c.nodes) {
    if (generator.Selects(node)) nodes.push_back(&node);
  }
  const Planner planner(c);
  std::vector<Case> seeds;
  // Half the longest, so that their leaves usually stay within the limit.
  constexpr size_t kRun = kMaxNodes / 2;
  for (size_t first = 0; first < std::min(nodes.size(), kRun * kMaxSeedsPerCase); first += kRun) {
    std::optional<Case> seed =
        generator.Rebuild(planner.Of(absl::MakeSpan(nodes).subspan(first, kRun)), rng);
    if (seed && IsSeed(*seed, generator)) seeds.push_back(*std::move(seed));
  }
  return seeds;
}

}  // namespace opdiff
