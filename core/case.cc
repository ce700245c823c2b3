#include "core/case.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/limits.h"

namespace opdiff {

namespace {

// The names that a graph defines, within those of the graphs around it.
class Names {
 public:
  explicit Names(const Names* outer = nullptr) : outer_(outer) {}

  bool contains(std::string_view name) const {
    return own_.contains(name) || (outer_ != nullptr && outer_->contains(name));
  }

  absl::Status Define(std::string_view name) {
    if (name.empty()) return Invalid("an input or constant has no name");
    return own_.insert(name).second ? absl::OkStatus() : Invalid("'", name, "' is defined twice");
  }

  int depth() const { return outer_ == nullptr ? 0 : outer_->depth() + 1; }

 private:
  const Names* outer_;
  absl::flat_hash_set<std::string_view> own_;
};

absl::Status CheckBody(const Graph& body, const Opsets& opsets, const Names& outer);

absl::Status CheckNode(const Node& node, const Opsets& opsets, Names& defined) {
  if (!opsets.contains(node.domain))
    return Invalid("no opset is given for domain '", node.domain, "'");
  for (const std::string& name : node.inputs) {
    if (!name.empty() && !defined.contains(name)) {
      return Invalid("input '", name, "' is not defined before it");
    }
  }
  for (const auto& [name, value] : node.attributes) {
    const Body* body = std::get_if<Body>(&value);
    if (body != nullptr) ABSL_RETURN_IF_ERROR(At(name, CheckBody(**body, opsets, defined)));
  }
  for (const std::string& name : node.outputs) {
    if (!name.empty()) ABSL_RETURN_IF_ERROR(defined.Define(name));
  }
  return absl::OkStatus();
}

// Of a Case or a Graph.
template <typename AnyGraph>
absl::Status CheckGraph(const AnyGraph& graph, const Opsets& opsets, Names defined) {
  for (const auto& input : graph.inputs) ABSL_RETURN_IF_ERROR(defined.Define(input.name));
  for (const NamedTensor& leaf : graph.constants) ABSL_RETURN_IF_ERROR(defined.Define(leaf.name));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const absl::Status status = CheckNode(graph.nodes[i], opsets, defined);
    if (!status.ok()) return At(NodePlace(graph.nodes[i], i), status);
  }
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");
  for (const auto& output : graph.outputs) {
    if (!defined.contains(output.name)) return Invalid("output '", output.name, "' is not defined");
  }
  return absl::OkStatus();
}

absl::Status CheckBody(const Graph& body, const Opsets& opsets, const Names& outer) {
  if (outer.depth() == kMaxBodyDepth) {
    return TooLarge("bodies are nested past the limit of ", kMaxBodyDepth, " levels");
  }
  return CheckGraph(body, opsets, Names(&outer));
}

}  // namespace

absl::Status CheckWiring(const Case& c) { return CheckGraph(c, c.opsets, Names()); }

const Tensor* FindLeaf(const Case& c, std::string_view name) {
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) {
      if (leaf.name == name) return &leaf.tensor;
    }
  }
  return nullptr;
}

int64_t LeafElements(const Case& c) {
  int64_t elements = 0;
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) elements += leaf.tensor.size();
  }
  return elements;
}

Case AtEarlierFeed(const Case& c, size_t index) {
  Case earlier = c;
  earlier.inputs = c.session.earlier_feeds[index];
  earlier.session.earlier_feeds.resize(index);
  for (Output& output : earlier.outputs) output.recorded.reset();
  return earlier;
}

bool Continues(const Case& previous, const Case& next) {
  if (next.session.earlier_feeds.size() != previous.session.earlier_feeds.size() + 1) return false;
  Session continued = previous.session;
  continued.earlier_feeds.push_back(previous.inputs);
  return next.session == continued && next.opsets == previous.opsets &&
         next.nodes == previous.nodes && next.constants == previous.constants &&
         std::ranges::equal(next.outputs, previous.outputs, {}, &Output::name, &Output::name);
}

std::string NodePlace(const Case& c, size_t index) { return NodePlace(c.nodes[index], index); }

std::string NodeName(const Case& c, size_t index) {
  return c.nodes[index].name.empty() ? NodePlace(c, index) : c.nodes[index].name;
}

std::string ToString(const Case& c) {
  std::string text;
  for (const auto& [domain, version] : c.opsets) {
    absl::StrAppend(&text, "opset ", domain, domain.empty() ? "" : " ", version, "\n");
  }
  if (c.session != Session()) absl::StrAppend(&text, "session with ", ToString(c.session), "\n");
  for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) {
    for (const NamedTensor& input : c.session.earlier_feeds[k]) {
      absl::StrAppend(&text, "feed ", k + 1, ": ", input.name, " = ", ToString(input.tensor), "\n");
    }
  }
  for (const NamedTensor& input : c.inputs) {
    absl::StrAppend(&text, "input ", input.name, " = ", ToString(input.tensor), "\n");
  }
  for (const NamedTensor& constant : c.constants) {
    absl::StrAppend(&text, "constant ", constant.name, " = ", ToString(constant.tensor), "\n");
  }
  for (const Node& node : c.nodes) absl::StrAppend(&text, ToString(node), "\n");
  for (const Output& output : c.outputs) absl::StrAppend(&text, "output ", output.name, "\n");
  return text;
}

}  // namespace opdiff
