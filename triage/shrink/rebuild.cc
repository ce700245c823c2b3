#include "triage/shrink/rebuild.h"

#include <map>

#include "triage/shrink/sessions.h"
#include "triage/shrink/subgraph.h"

namespace opdiff {

std::optional<Oracle> IfValid(Case c) {
  Oracle oracle(std::move(c));
  const bool valid = oracle.has_values() && HasValidFeeds(oracle.subject());
  return valid ? std::optional(std::move(oracle)) : std::nullopt;
}

bool HasSameWiring(const Case& a, const Case& b) {
  bool same = a.nodes.size() == b.nodes.size();
  for (size_t i = 0; same && i < a.nodes.size(); ++i) {
    same = a.nodes[i].op == b.nodes[i].op && ProducersOf(a, i) == ProducersOf(b, i);
  }
  return same;
}

Case Renamed(Case c) {
  std::map<std::string, std::string> names = {{"", ""}};
  for (const auto& [leaves, prefix] : {std::pair(&c.inputs, "x"), std::pair(&c.constants, "c")}) {
    for (size_t i = 0; i < leaves->size(); ++i) {
      (*leaves)[i].name = names[(*leaves)[i].name] = absl::StrCat(prefix, i);
    }
  }
  int results = 0;
  for (Node& node : c.nodes) {
    for (std::string& name : node.inputs) name = names.at(name);
    for (std::string& name : node.outputs) {
      if (!name.empty()) name = names[name] = absl::StrCat("y", results++);
    }
  }
  for (Output& output : c.outputs) output.name = names.at(output.name);
  for (Feed& feed : c.session.earlier_feeds) {
    for (NamedTensor& input : feed) input.name = names[input.name];
  }
  for (auto& [name, symbols] : std::exchange(c.session.symbols, {})) {
    c.session.symbols[names[name]] = std::move(symbols);
  }
  return c;
}

Plan SimplestPlan(const Oracle& oracle) {
  Plan plan = PlanOf(oracle.subject(), oracle.values());
  for (Step& step : plan.steps) step.hints.simplest = true;
  plan.may_lack_bounds = !oracle.status().ok();
  return plan;
}

std::optional<Oracle> Rebuild(const Plan& plan, uint64_t seed) {
  Rng rng(seed);
  std::optional<Oracle> oracle;
  CaseBuilder builder(plan.onnx_opset, rng, Budget{.elements = 1 << 22, .work = 1e8});
  builder.scope().recipes = true;
  builder.scope().style = DataStyle::kExact;
  if (AddSteps(plan, builder) == 0 && !builder.nodes().empty()) {
    oracle = Finished(builder, plan.outputs);
  } else if (plan.may_lack_bounds) {
    CaseBuilder large = CaseBuilder::ForLargeCase(plan.onnx_opset, rng);
    if (AddSteps(plan, large) > 0 || large.nodes().empty()) return std::nullopt;
    oracle = IfValid(large.Finish(plan.outputs));
  }
  if (!oracle || plan.session == Session()) return oracle;
  oracle = oracle->InSession(CarrySession(plan.session, plan.fed, oracle->subject().inputs));
  return HasValidFeeds(oracle->subject()) ? oracle : std::nullopt;
}

std::optional<Oracle> Edited(Plan plan, const Edit& edit) {
  edit.apply(plan);
  return Rebuild(plan);
}

std::optional<Oracle> WithoutNodes(const Oracle& oracle, size_t first, size_t count) {
  std::vector<bool> keep(oracle.subject().nodes.size());
  for (size_t i = 0; i < keep.size(); ++i) keep[i] = i < first || i >= first + count;
  return IfValid(Subgraph(oracle.subject(), oracle.values(), keep));
}

}  // namespace opdiff
