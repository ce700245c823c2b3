#include "checker/cut_out.h"

#include <algorithm>

namespace opdiff {

Cutter::Cutter(const Case& c) : case_(c) {
  for (const NamedTensor& leaf : c.constants) constants_.insert(leaf.name);
  for (const Node& node : c.nodes) {
    if (std::ranges::all_of(node.inputs, [&](const auto& x) { return constants_.contains(x); })) {
      constants_.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  for (const Output& output : c.outputs) outputs_.insert(output.name);
}

Case Cutter::Cut(absl::Span<const size_t> nodes,
                 absl::FunctionRef<Tensor(const std::string&)> value) const {
  Case part;
  absl::flat_hash_set<std::string_view> defined = {""};
  absl::flat_hash_set<std::string_view> consumed = {""};
  for (const size_t i : nodes) {
    const Node& node = case_.nodes[i];
    for (const std::string& name : node.inputs) {
      consumed.insert(name);
      if (!defined.insert(name).second) continue;
      (constants_.contains(name) ? part.constants : part.inputs).push_back({name, value(name)});
    }
    defined.insert(node.outputs.begin(), node.outputs.end());
    part.opsets[node.domain] = case_.opsets.at(node.domain);
    part.nodes.push_back(node);
  }
  for (const Node& node : part.nodes) {
    for (const std::string& name : node.outputs) {
      if (!consumed.contains(name) || outputs_.contains(name)) part.outputs.push_back({name});
    }
  }
  part.session = case_.session;
  part.session.earlier_feeds.clear();
  part.session = FitSession(std::move(part.session), part.inputs);
  return part;
}

std::vector<size_t> NodesLeadingTo(const Case& c, size_t node,
                                   absl::FunctionRef<bool(const std::string&)> is_known) {
  absl::flat_hash_set<std::string_view> needed;
  std::vector<size_t> nodes;
  for (size_t i = node + 1; i-- > 0;) {
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (i != node && std::ranges::none_of(c.nodes[i].outputs, is_needed)) continue;
    nodes.push_back(i);
    for (const std::string& name : c.nodes[i].inputs) {
      if (!name.empty() && !is_known(name)) needed.insert(name);
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace opdiff
