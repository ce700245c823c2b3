#include "checker/rewrites/site.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "ops/validate.h"

namespace opdiff::rewrites {

bool Is(const Node& node, std::string_view op) {
  return op.ends_with(node.op) && QualifiedName(node.domain, node.op) == op;
}

bool AllFinite(const Bounded& x) {
  return std::ranges::all_of(x.nominal().Floats(), [](double v) { return std::isfinite(v); });
}

Call Site::CallOf(const Node& node) const {
  std::vector<const Tensor*> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : &Value(name).nominal());
  }
  return *BindCall(**OperatorOf(node), node, case_.opsets.at(node.domain), std::move(inputs));
}

const Node* Site::Producer(std::string_view name, std::string_view op) const {
  const auto found = std::ranges::find_if(
      case_.nodes, [&](const Node& node) { return absl::c_linear_search(node.outputs, name); });
  return found != case_.nodes.end() && Is(*found, op) ? &*found : nullptr;
}

std::vector<const Node*> Site::Readers(std::string_view name) const {
  std::vector<const Node*> readers;
  for (const Node& node : case_.nodes) {
    if (HasInput(node, 0) && node.inputs[0] == name) readers.push_back(&node);
  }
  return readers;
}

bool Site::IsConstant(std::string_view name) const {
  std::set<std::string_view> fed;
  for (const NamedTensor& input : case_.inputs) fed.insert(input.name);
  const auto is_fed = [&](const std::string& x) { return !x.empty() && fed.contains(x); };
  for (const Node& node : case_.nodes) {
    if (std::ranges::any_of(node.inputs, is_fed))
      fed.insert(node.outputs.begin(), node.outputs.end());
  }
  return !fed.contains(name);
}

bool Site::HasNonFiniteProduct() const {
  return std::ranges::any_of(case_.nodes, [&](const Node& node) {
    return (Is(node, "Mul") || Is(node, "Div")) && !AllFinite(Value(node.outputs[0]));
  });
}

std::string Site::NewName() {
  std::string name;
  do {
    name = absl::StrCat("rewritten/", names_++);
  } while (values_.Find(name) != nullptr);
  return name;
}

std::string Site::Add(Tensor constant) {
  constants_.push_back({NewName(), std::move(constant)});
  return constants_.back().name;
}

std::string Site::Add(std::string op, std::vector<std::string> inputs, Attributes attributes) {
  nodes_.push_back(
      {kOnnxDomain, std::move(op), std::move(inputs), {NewName()}, std::move(attributes)});
  return nodes_.back().outputs[0];
}

Case Site::Replace(Node replacement) const {
  Case c = case_;
  c.constants.insert(c.constants.end(), constants_.begin(), constants_.end());
  std::vector<Node> all = std::exchange(c.nodes, {});
  all[index_] = std::move(replacement);
  all.insert(all.begin() + static_cast<std::ptrdiff_t>(index_), nodes_.begin(), nodes_.end());

  std::set<std::string> needed;
  for (const Output& output : c.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& x) { return !x.empty() && needed.contains(x); };
  for (auto node = all.rbegin(); node != all.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    c.nodes.push_back(std::move(*node));
  }
  std::ranges::reverse(c.nodes);
  return c;
}

}  // namespace opdiff::rewrites
