#include "fuzzers/triage/subgraph.h"

#include <algorithm>
#include <set>

namespace opdiff {

Case Subgraph(const Case& c, const Evaluator& values, const std::vector<bool>& keep) {
  std::set<std::string_view> constant = {""};
  for (const NamedTensor& leaf : c.constants) constant.insert(leaf.name);
  Case part;
  std::set<std::string_view> defined = {""};
  std::set<std::string_view> consumed = {""};
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    const Node& node = c.nodes[i];
    if (std::ranges::all_of(node.inputs,
                            [&](const auto& name) { return constant.contains(name); })) {
      constant.insert(node.outputs.begin(), node.outputs.end());
    }
    if (!keep[i]) continue;
    for (const std::string& name : node.inputs) {
      consumed.insert(name);
      if (!defined.insert(name).second) continue;
      (constant.contains(name) ? part.constants : part.inputs)
          .push_back({name, values.Find(name)->nominal()});
    }
    defined.insert(node.outputs.begin(), node.outputs.end());
    part.opsets[node.domain] = c.opsets.at(node.domain);
    part.nodes.push_back(node);
  }
  for (const Node& node : part.nodes) {
    for (const std::string& name : node.outputs) {
      if (!consumed.contains(name) || std::ranges::count(c.outputs, name, &Output::name) > 0) {
        part.outputs.push_back({name});
      }
    }
  }
  return part;
}

Case Alone(const Case& c, const Evaluator& values, size_t index) {
  std::vector<bool> keep(c.nodes.size());
  keep[index] = true;
  return Subgraph(c, values, keep);
}

std::vector<bool> Ancestors(const Case& c, const std::string& value) {
  std::set<std::string_view> needed = {value};
  std::vector<bool> ancestors(c.nodes.size());
  for (size_t i = c.nodes.size(); i-- > 0;) {
    const Node& node = c.nodes[i];
    ancestors[i] = std::ranges::any_of(
        node.outputs, [&](const auto& name) { return !name.empty() && needed.contains(name); });
    if (ancestors[i]) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return ancestors;
}

}  // namespace opdiff
