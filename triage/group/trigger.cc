#include "triage/group/trigger.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "backends/known_conventions.h"
#include "ops/control/operators.h"

namespace opdiff {
namespace {

using Condition = v1::Trigger::Condition;
using TriggerNode = v1::Trigger::Node;

// A shorter message, such as "internal error", may stand for any number of causes.
constexpr size_t kTellingMessage = 30;

template <typename List>
bool Overlap(const List& a, const List& b) {
  return absl::c_any_of(a, [&](const auto& one) { return absl::c_linear_search(b, one); });
}

const Condition* Find(const TriggerNode& node, const std::string& key) {
  const auto found = std::ranges::find(node.conditions(), key, &Condition::key);
  return found == node.conditions().end() ? nullptr : &*found;
}

bool IsSetting(const Condition& condition) {
  return condition.key() == kTypeTrait || condition.key() == kOpsetTrait;
}

// One limit, in bytes or in rows, comes to somewhat different numbers of elements. `b` may be null.
bool IsOfLikeSize(const Condition& a, const Condition* b) {
  constexpr int64_t kLikeFactor = 8;
  if (a.key() != kLongTrait) return b != nullptr || a.at_least() == 0;
  const int64_t other = std::max(b != nullptr ? b->at_least() : 0, kIncidentalElements / 2);
  return a.at_least() <= kLikeFactor * other;
}

// Whether `b` has each defining condition of `a`, and contradicts none of the others.
bool Keeps(const TriggerNode& a, const TriggerNode& b) {
  return absl::c_all_of(a.conditions(), [&](const Condition& condition) {
    const Condition* other = Find(b, condition.key());
    if (!IsOfLikeSize(condition, other)) return false;
    if (other == nullptr) return !condition.defining();
    if (condition.defining() != other->defining()) return false;
    // Versions of different operators are not comparable.
    if (condition.key() == kOpsetTrait && a.op() != b.op()) return true;
    return condition.values().empty() || Overlap(condition.values(), other->values());
  });
}

std::set<std::string> LesserKeys(const TriggerNode& node) {
  std::set<std::string> keys;
  for (const Condition& condition : node.conditions()) {
    if (!condition.defining() && !IsSetting(condition)) keys.insert(condition.key());
  }
  return keys;
}

// A mode or an empty tensor is handled by code that the operators of a family share.
bool SharedByFamily(const TriggerNode& node) {
  return absl::c_any_of(node.conditions(), [](const Condition& condition) {
    const bool data = condition.key().starts_with("(");
    const bool mode = !data && !absl::c_linear_search(condition.values(), "negative");
    return condition.defining() && (mode || condition.key() == kEmptyTrait);
  });
}

bool IsNamedMode(const Condition& condition) {
  return condition.key().ends_with("mode") && !condition.values().empty() &&
         !absl::ascii_isdigit(condition.values(0)[0]);
}

// Whether `b` is `a` with further named modes. A defect of one mode, such as a way of rounding, can
// shrink to a case so small that it takes another mode to show it.
bool Narrows(const TriggerNode& a, const TriggerNode& b) {
  return a.op() == b.op() && absl::c_any_of(a.conditions(), IsNamedMode) && Keeps(a, b) &&
         absl::c_all_of(b.conditions(), [&](const Condition& one) {
           return !one.defining() || IsNamedMode(one) || Find(a, one.key()) != nullptr;
         });
}

bool SameNode(const TriggerNode& a, const TriggerNode& b) {
  if (Narrows(a, b) || Narrows(b, a)) return true;
  if (a.op() != b.op() && (a.family() != b.family() || !SharedByFamily(a))) return false;
  if (!Keeps(a, b) || !Keeps(b, a)) return false;
  if (absl::c_any_of(a.conditions(), [](const Condition& one) { return one.defining(); }))
    return true;
  // One defect shrinks to different geometries, but those share something.
  std::set<std::string> first = LesserKeys(a);
  std::set<std::string> second = LesserKeys(b);
  if (first == second || (first.contains(kLongTrait) && second.contains(kLongTrait))) return true;
  // In a kernel that is wrong for its type, these say only which data showed it.
  const bool typed = Find(a, kTypeTrait) != nullptr && Find(b, kTypeTrait) != nullptr;
  for (std::set<std::string>* keys : {&first, &second}) {
    if (typed)
      std::erase_if(*keys, [](auto& key) { return key == kNegativeTrait || key == kLongTrait; });
    if (keys->size() > 1 || first.size() + second.size() == 1) keys->erase(kNegativeTrait);
    if (keys->size() > 1) keys->erase(kLongTrait);
  }
  return first == second || Overlap(first, second);
}

std::set<std::string> Families(const v1::Trigger& trigger) {
  std::set<std::string> families;
  for (const TriggerNode& node : trigger.nodes()) families.insert(node.family());
  return families;
}

std::set<std::string> Ops(const v1::Trigger& trigger) {
  std::set<std::string> ops;
  for (const TriggerNode& node : trigger.nodes()) ops.insert(node.op());
  return ops;
}

bool SamePass(std::string_view a, std::string_view b) {
  return a == b || std::ranges::any_of(kKnownConventions, [&](const RuntimeConventions& runtime) {
           return runtime.same_pass != nullptr && runtime.same_pass(a, b);
         });
}

bool SharePass(const v1::Trigger& a, const v1::Trigger& b) {
  return absl::c_any_of(a.passes(), [&](const std::string& first) {
    return absl::c_any_of(b.passes(),
                          [&](const std::string& second) { return SamePass(first, second); });
  });
}

bool SameRewrite(const v1::Trigger& a, const v1::Trigger& b) {
  // One pattern, with or without its optional nodes, or with a sibling for one operator.
  const std::set<std::string> first = Ops(a);
  const std::set<std::string> second = Ops(b);
  return absl::c_includes(first, second) || absl::c_includes(second, first) ||
         (Families(a) == Families(b) && Overlap(first, second) &&
          (a.nodes_size() > 2 || a.nodes(0).op() == b.nodes(0).op()));
}

// Whether a case with control flow may have the node only to be valid, or to show a value.
bool IsScaffolding(const Node& node) {
  constexpr std::string_view kOps[] = {"ConcatFromSequence", "Constant",          "Identity",
                                       "SequenceAt",         "SequenceConstruct", "SequenceEmpty",
                                       "SequenceInsert",     "SequenceLength"};
  return absl::c_linear_search(kOps, node.op);
}

bool IsStructural(const TriggerNode& node) {
  return node.family() == "control" || node.family() == "sequence";
}

// The same structural operators in the same modes, around plain ones that have something in common.
bool SameControlFlow(const v1::Trigger& a, const v1::Trigger& b) {
  const auto split = [](const v1::Trigger& trigger) {
    std::pair<std::set<std::string>, std::set<std::string>> parts;
    for (const TriggerNode& node : trigger.nodes()) {
      std::string words = node.op();
      for (const Condition& one : node.conditions()) {
        if (one.defining())
          absl::StrAppend(&words, " ", one.key(), absl::StrJoin(one.values(), ""));
      }
      (IsStructural(node) ? parts.first : parts.second).insert(std::move(words));
    }
    return parts;
  };
  const auto [structure, plain] = split(a);
  const auto [other_structure, other_plain] = split(b);
  return structure == other_structure &&
         (plain.empty() || other_plain.empty() || Overlap(plain, other_plain));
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

bool MessageTellsCause(v1::Verdict verdict, const v1::Trigger& trigger) {
  return !trigger.message().empty() &&
         (trigger.nodes().empty() || verdict == v1::VERDICT_DISPUTED ||
          trigger.message().size() >= kTellingMessage);
}

bool SameCause(v1::Verdict verdict, const v1::Trigger& a, const v1::Trigger& b) {
  const bool same_message = a.message() == b.message();
  if (verdict == v1::VERDICT_DISPUTED || a.nodes().empty() || b.nodes().empty()) {
    return same_message && !a.message().empty();
  }
  if (a.passes().empty() != b.passes().empty()) return false;
  if (!a.passes().empty()) {
    if (!SharePass(a, b)) return false;
    // A wrong rewrite ends in whatever error its operands run into.
    if (a.nodes_size() > 1 && b.nodes_size() > 1 && SameRewrite(a, b)) return true;
  }
  if (!same_message) return false;
  if (MessageTellsCause(verdict, a)) return true;
  if (absl::c_any_of(a.nodes(), IsStructural)) return SameControlFlow(a, b);
  return absl::c_equal(a.nodes(), b.nodes(), SameNode);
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
  if (trigger.nodes().empty()) return false;
  std::vector<bool> taken(nodes_.size());
  return absl::c_all_of(trigger.nodes(), [&](const TriggerNode& wanted) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (taken[i] || nodes_[i]->op != wanted.op() || !Holds(wanted, TraitsAt(i))) continue;
      taken[i] = true;
      return true;
    }
    return false;
  });
}

}  // namespace opdiff
