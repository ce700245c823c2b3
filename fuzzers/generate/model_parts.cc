#include "fuzzers/generate/model_parts.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "checker/cut_out.h"
#include "checker/stand_ins.h"
#include "core/limits.h"
#include "core/recipe.h"
#include "ops/control/operators.h"
#include "ops/control/unroll.h"
#include "ops/outline.h"

namespace opdiff {
namespace {

constexpr std::string_view kPartName = "part of a model";

// Long enough for the patterns that optimisers fuse, from Conv and Relu to attention.
constexpr size_t kSubgraphNodes[] = {3, 8, 20};

constexpr int64_t kSampledValues = 256;

Tensor AsRecipe(const Tensor& tensor, Rng& rng) {
  if (tensor.size() < kLeastRecipeElements) return tensor;
  Recipe recipe{Tensor(tensor.dtype(), {kSampledValues}), rng.Bits()};
  for (int64_t i = 0; i < kSampledValues; ++i) {
    recipe.values.CopyElement(i, tensor, rng.Below(tensor.size()));
  }
  return Tensor::FromRecipe(tensor.dims(), std::move(recipe));
}

class PartCutter {
 public:
  PartCutter(const Case& model, const Generator& generator, Rng& rng)
      : model_(model), generator_(generator), rng_(rng), cutter_(model) {
    outline_.DefineLeaves(model);
    for (const Node& node : model.nodes) {
      const bool typed = outline_.Run(node, model.opsets.at(node.domain)).ok();
      // What the outline has computed is small: a shape, a mask or a constant.
      const bool large = std::ranges::any_of(node.outputs, [&](const std::string& name) {
        return !outline_.IsComputed(name) ||
               (outline_.Find(name) != nullptr && outline_.Find(name)->size() > 2 * kMaxRank);
      });
      const bool selected = generator.Selects(node) && !node.inputs.empty();
      if (selected && !typed) ++result_.nodes_left_out;
      wanted_.push_back(selected && typed && large);
      for (const std::string& name : node.outputs) {
        if (wanted_.back() && !name.empty()) producers_[name] = wanted_.size() - 1;
      }
    }
  }

  ModelParts Run() && {
    for (size_t i = 0; i < model_.nodes.size(); ++i) {
      if (wanted_[i] && !Add({i})) ++result_.nodes_left_out;
    }
    for (const size_t count : kSubgraphNodes) {
      std::set<size_t> covered;
      for (size_t i = model_.nodes.size(); i-- > 0;) {
        if (!wanted_[i] || covered.contains(i)) continue;
        const std::vector<size_t> nodes = Nearest(i, count);
        // Subgraphs overlap by half, so that each pattern lies whole in one.
        if (Add(nodes)) covered.insert(nodes.begin() + std::ssize(nodes) / 2, nodes.end());
      }
    }
    return std::move(result_);
  }

 private:
  // A node and the latest of those that it depends on.
  std::vector<size_t> Nearest(size_t last, size_t count) const {
    std::set<size_t> waiting = {last};
    std::vector<size_t> nodes;
    while (!waiting.empty() && nodes.size() < count) {
      nodes.insert(nodes.begin(), waiting.extract(std::prev(waiting.end())).value());
      for (const std::string& name : model_.nodes[nodes[0]].inputs) {
        if (const auto found = producers_.find(name); found != producers_.end()) {
          waiting.insert(found->second);
        }
      }
    }
    return nodes;
  }

  std::string Signature(absl::Span<const size_t> nodes) const {
    std::string text;
    for (const size_t i : nodes) {
      const Node& node = model_.nodes[i];
      absl::StrAppend(&text, ToString(Node{node.domain, node.op, {}, {}, node.attributes}));
      for (const std::string& name : node.inputs) {
        if (name.empty()) continue;
        const Tensor& x = outline_.Find(name)->nominal();
        const bool parameter = !IsFloat(x.dtype()) && x.size() <= 2 * kMaxRank;
        absl::StrAppend(&text, parameter ? ToString(x, x.size()) : ToString(x.type()));
      }
    }
    return text;
  }

  // Returns whether the nodes, or others like them, are a part.
  bool Add(const std::vector<size_t>& nodes) {
    const auto [entry, fresh] = seen_.try_emplace(Signature(nodes), false);
    if (!fresh) return entry->second;
    Case part = cutter_.Cut(nodes, [&](const std::string& name) {
      const Tensor& x = outline_.Find(name)->nominal();
      if (x.size() > kMaxRegeneratedElements) return x;
      return outline_.IsComputed(name) ? AsRecipe(x, rng_) : StandIn(x.type());
    });
    if (!StandInValues(part) || !generator_.Covers(part)) return false;
    part.name = kPartName;
    part.session = {};
    result_.parts.push_back(std::move(part));
    return entry->second = true;
  }

  const Case& model_;
  const Generator& generator_;
  Rng& rng_;
  const Cutter cutter_;
  Outliner outline_;
  std::vector<bool> wanted_;
  absl::flat_hash_map<std::string, size_t> producers_;
  absl::flat_hash_map<std::string, bool> seen_;
  ModelParts result_;
};

}  // namespace

ModelParts PartsOf(const Case& model, const Generator& generator, Rng& rng) {
  if (HasControlFlow(model)) {
    if (const absl::StatusOr<Unrolled> unrolled = Unroll(model); unrolled.ok()) {
      return PartsOf(unrolled->plain, generator, rng);
    }
  }
  return CheckWiring(model).ok() ? PartCutter(model, generator, rng).Run() : ModelParts();
}

bool IsModelPart(std::string_view name) { return name == kPartName; }

}  // namespace opdiff
