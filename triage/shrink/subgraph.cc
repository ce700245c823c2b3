#include "triage/shrink/subgraph.h"

#include <algorithm>
#include <set>

#include "checker/cut_out.h"
#include "checker/oracle.h"

namespace opdiff {

Case Subgraph(const Case& c, const Evaluator& values, const std::vector<bool>& keep) {
  std::vector<size_t> nodes;
  for (size_t i = 0; i < c.nodes.size(); ++i) {
    if (keep[i]) nodes.push_back(i);
  }
  const Cutter cutter(c);
  const auto cut = [&](const Evaluator& from) {
    return cutter.Cut(nodes, [&](const std::string& name) { return from.Find(name)->nominal(); });
  };
  Case part = cut(values);
  if (c.session == Session()) return part;
  for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) {
    const Oracle earlier(AtEarlierFeed(c, k));
    if (earlier.has_values()) part.session.earlier_feeds.push_back(cut(earlier.values()).inputs);
  }
  // A value that is computed from symbolic dims has some too.
  for (const auto& [name, tensor] : part.inputs) {
    for (int axis = 0; axis < tensor.rank() && !c.session.symbols.empty() && !FindLeaf(c, name);
         ++axis) {
      part.session.symbols[name].push_back(absl::StrCat(name, "_", axis));
    }
  }
  part.session = FitSession(std::move(part.session), part.inputs);
  return part;
}

Case Alone(const Case& c, const Evaluator& values, size_t index) {
  std::vector<bool> keep(c.nodes.size());
  keep[index] = true;
  return Subgraph(c, values, keep);
}

std::vector<int> ProducersOf(const Case& c, size_t index) {
  std::vector<int> producers;
  for (size_t i = 0; i < index; ++i) {
    if (std::ranges::any_of(c.nodes[i].outputs, [&](const std::string& name) {
          return !name.empty() && std::ranges::count(c.nodes[index].inputs, name) > 0;
        })) {
      producers.push_back(static_cast<int>(i));
    }
  }
  return producers;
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
