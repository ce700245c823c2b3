#include "triage/group/trigger.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ops/control/operators.h"
#include "re2/re2.h"
#include "triage/shrink/subgraph.h"

namespace opdiff {
namespace {

using Condition = v1::Trigger::Condition;
using TriggerNode = v1::Trigger::Node;

// A shorter message, such as "internal error", may stand for any number of causes.
constexpr size_t kTellingMessage = 30;

// Ends the search for a trigger's nodes in a large graph of like ones.
constexpr int64_t kMostSteps = 10000;

// Whether a case with control flow may have the node only to be valid, or to show a value.
bool IsScaffolding(const Node& node) {
  constexpr std::string_view kOps[] = {"ConcatFromSequence", "Constant",          "Identity",
                                       "SequenceAt",         "SequenceConstruct", "SequenceEmpty",
                                       "SequenceInsert",     "SequenceLength"};
  return absl::c_linear_search(kOps, node.op);
}

bool Holds(const TriggerNode& node, const Traits& traits) {
  return absl::c_all_of(node.conditions(), [&](const Condition& condition) {
    const auto trait = traits.find(condition.key());
    const bool incidental =
        condition.key() == kLongTrait && condition.at_least() <= kIncidentalElements;
    return trait != traits.end() && (incidental || trait->second.size >= condition.at_least()) &&
           (condition.values().empty() ||
            absl::c_linear_search(condition.values(), trait->second.value));
  });
}

}  // namespace

v1::Trigger TriggerOf(const Oracle& shrunk) {
  const Case& c = shrunk.subject();
  const std::vector<const Node*> nodes = WithNestedNodes(c.nodes);
  const bool scaffolded = HasControlFlow(c) && absl::c_any_of(nodes, [](const Node* node) {
                            return FindStructural(*node) != nullptr && !IsScaffolding(*node);
                          });
  TriggerMatcher matcher(shrunk);
  v1::Trigger trigger;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (scaffolded && IsScaffolding(*nodes[i])) continue;
    TriggerNode& node = *trigger.add_nodes();
    node.set_op(nodes[i]->op);
    if (!HasControlFlow(c)) {
      for (const int producer : ProducersOf(c, i)) node.add_producers(producer);
    }
    const Operator* op = FindOperator(nodes[i]->domain, nodes[i]->op);
    if (op == nullptr) op = FindStructural(*nodes[i]);
    if (op != nullptr) node.set_family(op->family);
    for (const auto& [key, trait] : matcher.TraitsAt(i)) {
      if (key == kTypeTrait || key == kOpsetTrait) continue;
      Condition& condition = *node.add_conditions();
      condition.set_key(key);
      condition.set_defining(trait.defining);
      condition.set_at_least(trait.size);
      if (!trait.value.empty()) condition.add_values(trait.value);
    }
  }
  return trigger;
}

bool SignatureTellsCause(v1::Verdict verdict, std::string_view signature) {
  if (verdict == v1::VERDICT_DISPUTED) return !signature.empty();
  // One type checker words these alike, whichever operator or rewrite has misled it.
  static const LazyRE2 kTypeConflict = {"(?i)type error|different types|expected type|type # of"};
  return verdict != v1::VERDICT_CRASH && signature.size() >= kTellingMessage &&
         !RE2::PartialMatch(signature, *kTypeConflict);
}

bool MessageTellsCause(v1::Verdict verdict, const v1::Trigger& trigger) {
  return trigger.nodes().empty() ? !trigger.message().empty()
                                 : SignatureTellsCause(verdict, trigger.message());
}

bool SignaturesAgree(v1::Verdict verdict, std::string_view a, std::string_view b) {
  return a == b || (verdict == v1::VERDICT_CRASH && (a.empty() || b.empty()));
}

TriggerMatcher::TriggerMatcher(const Oracle& oracle)
    : oracle_(oracle),
      nested_(HasControlFlow(oracle.subject())),
      nodes_(WithNestedNodes(oracle.subject().nodes)),
      traits_(nodes_.size()) {}

const Traits& TriggerMatcher::TraitsAt(size_t node) {
  if (!traits_[node].empty()) return traits_[node];
  const Case& c = oracle_.subject();
  if (!nested_) {
    traits_[node] = TraitsOf(c, node, oracle_.values());
  } else if (FindStructural(*nodes_[node]) != nullptr) {
    traits_[node] = StructuralTraits(*nodes_[node], c.opsets.at(nodes_[node]->domain));
    traits_[node].merge(SessionTraits(c));
  }
  return traits_[node];
}

bool TriggerMatcher::Fits(const v1::Trigger& trigger) {
  std::vector<int> places;
  int64_t steps = 0;
  return !trigger.nodes().empty() && Embeds(trigger, places, steps);
}

bool TriggerMatcher::Embeds(const v1::Trigger& trigger, std::vector<int>& places, int64_t& steps) {
  if (std::ssize(places) == trigger.nodes_size()) return true;
  const TriggerNode& wanted = trigger.nodes(static_cast<int>(places.size()));
  for (int i = 0; i < std::ssize(nodes_); ++i) {
    if (nodes_[i]->op != wanted.op() || absl::c_linear_search(places, i) || ++steps > kMostSteps ||
        !Holds(wanted, TraitsAt(i))) {
      continue;
    }
    const auto wired = [&](int producer) {
      return nested_ || producer < 0 || producer >= std::ssize(places) ||
             absl::c_linear_search(ProducersOf(oracle_.subject(), i), places[producer]);
    };
    if (!absl::c_all_of(wanted.producers(), wired)) continue;
    places.push_back(i);
    if (Embeds(trigger, places, steps)) return true;
    places.pop_back();
  }
  return false;
}

bool TriggerMatcher::IsExplainedBy(const v1::Trigger& trigger, v1::Verdict verdict,
                                   std::string_view signature, bool isolated) {
  if (trigger.nodes().empty() || !SignaturesAgree(verdict, trigger.message(), signature))
    return false;
  // A graph whose every node is right alone does not have a defect of one node.
  const bool graph = oracle_.subject().nodes.size() > 1;
  if (isolated && !nested_ && verdict != v1::VERDICT_DISPUTED &&
      graph != (trigger.nodes_size() > 1)) {
    return false;
  }
  return SignatureTellsCause(verdict, signature) || Fits(trigger);
}

}  // namespace opdiff
