#include "triage/group/kinship.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "backends/known_conventions.h"
#include "re2/re2.h"
#include "triage/group/trigger.h"

namespace opdiff {
namespace {

using Condition = v1::Trigger::Condition;
using TriggerNode = v1::Trigger::Node;
using Words = std::set<std::string>;

// One limit, in bytes or in rows, comes to somewhat different numbers of elements.
constexpr int64_t kLikeFactor = 8;

template <typename List>
bool Overlap(const List& a, const List& b) {
  return absl::c_any_of(a, [&](const auto& one) { return absl::c_linear_search(b, one); });
}

const Condition* Find(const TriggerNode& node, std::string_view key) {
  const auto plain = [](std::string_view name) { return name == "axes" ? "axis" : name; };
  const auto found = std::ranges::find_if(
      node.conditions(), [&](const Condition& one) { return plain(one.key()) == plain(key); });
  return found == node.conditions().end() ? nullptr : &*found;
}

bool IsOfData(const Condition& condition) { return condition.key().starts_with("("); }

bool HasDefining(const TriggerNode& node) {
  return absl::c_any_of(node.conditions(), std::mem_fn(&Condition::defining));
}

int64_t SizeOf(const TriggerNode& node) {
  const Condition* size = Find(node, kLongTrait);
  return std::max(size != nullptr ? size->at_least() : 0, kIncidentalElements / 2);
}

// Whether `b` has each defining condition of `a`, and contradicts none of the others.
bool Keeps(const TriggerNode& a, const TriggerNode& b) {
  return SizeOf(a) <= kLikeFactor * SizeOf(b) &&
         absl::c_all_of(a.conditions(), [&](const Condition& condition) {
           const Condition* other = Find(b, condition.key());
           const bool sized = condition.key() == kRankTrait || condition.key() == kCountTrait;
           if (other == nullptr) return !condition.defining() && !sized;
           if (condition.defining() != other->defining()) return false;
           // Versions of different operators are not comparable.
           if (condition.key() == kOpsetTrait && a.op() != b.op()) return true;
           return condition.values().empty() || Overlap(condition.values(), other->values());
         });
}

// The attributes and inputs that it needs, whatever their values.
Words Parameters(const TriggerNode& node) {
  Words keys;
  for (const Condition& condition : node.conditions()) {
    if (!condition.defining() && (!IsOfData(condition) || condition.key() == kBroadcastTrait)) {
      keys.insert(condition.key());
    }
  }
  return keys;
}

// A mode or an empty tensor is handled by code that the operators of a family share.
bool SharedByFamily(const TriggerNode& node) {
  return absl::c_any_of(node.conditions(), [](const Condition& condition) {
    const bool mode =
        !IsOfData(condition) && !absl::c_linear_search(condition.values(), "negative");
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

// Whether it needs something that few cases have, which then says more than its parameters do.
bool HasRareCondition(const TriggerNode& node) {
  return SizeOf(node) > kIncidentalElements || absl::c_any_of(node.conditions(), [](auto& one) {
           return one.defining() && IsOfData(one);
         });
}

bool SameNode(const TriggerNode& a, const TriggerNode& b) {
  if (Narrows(a, b) || Narrows(b, a)) return true;
  const bool kin = a.op() == b.op() || (a.family() == b.family() && SharedByFamily(a));
  if (!kin || !Keeps(a, b) || !Keeps(b, a)) return false;
  // One defect shrinks to different geometries, but those share something.
  const Words first = Parameters(a);
  const Words second = Parameters(b);
  if (Overlap(first, second)) return true;
  if (a.op() == b.op() && HasRareCondition(a) && HasRareCondition(b)) return true;
  if (first != second) return false;
  // With nothing else to tell them apart, a fault of vectors is not one of single elements. In a
  // kernel that is wrong for its type, the length says only which data showed it.
  const bool typed = Find(a, kTypeTrait) != nullptr && Find(b, kTypeTrait) != nullptr;
  return HasDefining(a) || typed ||
         (Find(a, kLongTrait) == nullptr) == (Find(b, kLongTrait) == nullptr);
}

// Each as "producer>consumer". Empty for a trigger of an earlier release.
std::multiset<std::string> Edges(const v1::Trigger& trigger) {
  std::multiset<std::string> edges;
  for (const TriggerNode& node : trigger.nodes()) {
    for (const int producer : node.producers()) {
      if (producer < 0 || producer >= trigger.nodes_size()) continue;
      edges.insert(absl::StrCat(trigger.nodes(producer).family(), ">", node.family()));
    }
  }
  return edges;
}

bool IsStructural(const TriggerNode& node) {
  return node.family() == "control" || node.family() == "sequence";
}

std::string DefiningWords(const TriggerNode& node) {
  std::string words;
  for (const Condition& one : node.conditions()) {
    if (one.defining()) absl::StrAppend(&words, " ", one.key(), absl::StrJoin(one.values(), ""));
  }
  return words;
}

// The same structural operators in the same modes, around plain ones that have something in common.
bool SameControlFlow(const v1::Trigger& a, const v1::Trigger& b) {
  const auto split = [](const v1::Trigger& trigger) {
    std::pair<Words, Words> parts;
    for (const TriggerNode& node : trigger.nodes()) {
      (IsStructural(node) ? parts.first : parts.second).insert(node.op() + DefiningWords(node));
    }
    return parts;
  };
  const auto [structure, plain] = split(a);
  const auto [other_structure, other_plain] = split(b);
  return structure == other_structure &&
         (plain.empty() || other_plain.empty() || Overlap(plain, other_plain));
}

bool SameGraph(const v1::Trigger& a, const v1::Trigger& b) {
  if (absl::c_any_of(a.nodes(), IsStructural) || absl::c_any_of(b.nodes(), IsStructural)) {
    return SameControlFlow(a, b);
  }
  const auto first = Edges(a);
  const auto second = Edges(b);
  return (first.empty() || second.empty() || first == second) &&
         absl::c_equal(a.nodes(), b.nodes(), SameNode);
}

// Two graphs that begin or end in the same node, which needs something rare, beside other nodes.
bool SameBesideOthers(const v1::Trigger& a, const v1::Trigger& b) {
  if (a.nodes_size() < 2 || b.nodes_size() < 2) return false;
  const auto telling = [](const TriggerNode& x, const TriggerNode& y) {
    return x.op() == y.op() && x.op() != "Identity" && HasDefining(x) && SameNode(x, y);
  };
  return telling(a.nodes(0), b.nodes(0)) || telling(*a.nodes().rbegin(), *b.nodes().rbegin());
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

Words Of(const v1::Trigger& trigger, const std::string& (TriggerNode::*field)() const) {
  Words words;
  for (const TriggerNode& node : trigger.nodes()) words.insert((node.*field)());
  // Shrinking puts this in place of a neighbour that only has to be there.
  if (words.size() > 1) words.erase("Identity");
  return words;
}

// The edge cases of shape and the modes that a rewrite's operands need.
Words Peculiarities(const v1::Trigger& trigger) {
  Words keys;
  for (const TriggerNode& node : trigger.nodes()) {
    for (const Condition& one : node.conditions()) {
      if (one.key() == kEmptyTrait || one.key() == kOutputsTrait) keys.insert(one.key());
    }
  }
  return keys;
}

// One pattern, with or without its optional nodes, or with a sibling for one operator.
bool SameRewrite(const v1::Trigger& a, const v1::Trigger& b) {
  if (Peculiarities(a) != Peculiarities(b)) return false;
  const Words first = Of(a, &TriggerNode::op);
  const Words second = Of(b, &TriggerNode::op);
  return absl::c_includes(first, second) || absl::c_includes(second, first) ||
         (Of(a, &TriggerNode::family) == Of(b, &TriggerNode::family) && Overlap(first, second) &&
          std::min(a.nodes_size(), b.nodes_size()) > 2);
}

// Whether a defect that needs what `node` needs could end in any way, as one of a mode does. Many
// unrelated defects need an empty tensor, or an optional output.
bool NeedsAMode(const TriggerNode& node) {
  return absl::c_any_of(node.conditions(), [](const Condition& one) {
    return one.defining() && one.key() != kEmptyTrait && one.key() != kOutputsTrait;
  });
}

// One operator in the same modes, whichever operands and attributes give it its parameters.
bool SameModes(const Cause& a, const Cause& b) {
  return absl::c_equal(a.trigger.nodes(), b.trigger.nodes(), [&](auto& x, auto& y) {
    const bool empty = a.verdict == b.verdict && Find(x, kEmptyTrait) != nullptr;
    return x.op() == y.op() && (NeedsAMode(x) || empty) && Keeps(x, y) && Keeps(y, x);
  });
}

// One operator that goes wrong on long operands, in the same types and modes. How long they must be
// for a rounding error or a tail to show depends on their values, and the other way round.
bool SameOnLongOperands(const v1::Trigger& a, const v1::Trigger& b) {
  if (a.nodes_size() != 1 || b.nodes_size() != 1) return false;
  const auto essence = [](TriggerNode node) {
    const bool is_long = Find(node, kLongTrait) != nullptr;
    const Condition* types = Find(node, kTypeTrait);
    const std::string listed = types != nullptr ? absl::StrJoin(types->values(), " ") : "";
    google::protobuf::erase_if(*node.mutable_conditions(), [](const Condition& one) {
      return one.key() == kLargeTrait || one.key() == kTinyTrait || one.key() == kRankTrait;
    });
    return is_long ? absl::StrCat(node.op(), " ", listed, DefiningWords(node)) : "";
  };
  const std::string first = essence(a.nodes(0));
  return !first.empty() && first == essence(b.nodes(0));
}

// One operator that keeps something from run to run. Few defects do, and a case with several feeds
// has conditions that only its change of shape needs.
bool SameStaleState(const v1::Trigger& a, const v1::Trigger& b) {
  const auto stale = [](const TriggerNode& node) { return Find(node, kSecondRunTrait) != nullptr; };
  return absl::c_any_of(a.nodes(), [&](const TriggerNode& x) {
    return stale(x) &&
           absl::c_any_of(b.nodes(), [&](auto& y) { return x.op() == y.op() && stale(y); });
  });
}

// Whether one defect could end in both ways. A wrong shape is refused by whatever meets it next.
bool MayEndAlike(const Cause& a, const Cause& b) {
  static const LazyRE2 kOfShapes = {R"((?i)dimension|\brank|broadcast)"};
  const auto explains = [](const Cause& one) {
    return one.verdict != v1::VERDICT_REJECTED ||
           RE2::PartialMatch(one.trigger.message(), *kOfShapes);
  };
  return a.verdict == b.verdict || (explains(a) && explains(b));
}

// Of two failures that need the same optimiser pass.
Kinship KinshipInPass(const Cause& a, const Cause& b) {
  const v1::Trigger& x = a.trigger;
  const v1::Trigger& y = b.trigger;
  const bool same_operators = Of(x, &TriggerNode::op) == Of(y, &TriggerNode::op);
  if (a.verdict != b.verdict) {
    const bool crash = a.verdict == v1::VERDICT_CRASH || b.verdict == v1::VERDICT_CRASH;
    return same_operators && SameRewrite(x, y) && MayEndAlike(a, b) && !crash ? Kinship::kGroup
                                                                              : Kinship::kNone;
  }
  // An edge case that a pass overlooks ends in whatever error its operands run into.
  if (!SignaturesAgree(a.verdict, x.message(), y.message()) && Peculiarities(x).empty()) {
    return Kinship::kNone;
  }
  if (SameRewrite(x, y)) return Kinship::kSame;
  return same_operators && x.message().empty() ? Kinship::kGroup : Kinship::kNone;
}

}  // namespace

Kinship KinshipOf(const Cause& a, const Cause& b) {
  const v1::Trigger& x = a.trigger;
  const v1::Trigger& y = b.trigger;
  const bool same_verdict = a.verdict == b.verdict;
  const bool same_message = same_verdict && x.message() == y.message();
  if (a.verdict == v1::VERDICT_DISPUTED || b.verdict == v1::VERDICT_DISPUTED || x.nodes().empty() ||
      y.nodes().empty()) {
    if (same_message && !x.message().empty()) return Kinship::kSame;
    return x.any_case() && y.any_case() ? Kinship::kGroup : Kinship::kNone;
  }
  const bool same_values =
      !x.value_signature().empty() && x.value_signature() == y.value_signature();
  const Kinship apart = same_values ? Kinship::kGroup : Kinship::kNone;
  if (x.passes().empty() != y.passes().empty()) return apart;
  if (!x.passes().empty()) {
    if (!SharePass(x, y)) return apart;
    if (const Kinship kinship = KinshipInPass(a, b); kinship != Kinship::kNone) return kinship;
  }
  if (same_message && MessageTellsCause(a.verdict, x)) return Kinship::kSame;
  const bool same_stack = same_message && a.verdict == v1::VERDICT_CRASH && !x.message().empty();
  if (same_stack && x.nodes().rbegin()->family() == y.nodes().rbegin()->family()) {
    return x.nodes().rbegin()->op() == y.nodes().rbegin()->op() ? Kinship::kSame : Kinship::kGroup;
  }
  const bool same_modes = SameModes(a, b) && MayEndAlike(a, b);
  // Two messages that each name their cause are two findings, whatever their cases have in common.
  if (same_verdict && MessageTellsCause(a.verdict, x) && MessageTellsCause(b.verdict, y)) {
    return same_modes ? Kinship::kGroup : apart;
  }
  if (same_verdict && SameGraph(x, y) && SignaturesAgree(a.verdict, x.message(), y.message())) {
    return Kinship::kSame;
  }
  const bool same_short_message =
      same_message && !x.message().empty() && Of(x, &TriggerNode::op) == Of(y, &TriggerNode::op);
  if (same_short_message || same_modes || SameStaleState(x, y)) return Kinship::kGroup;
  return same_message && (SameBesideOthers(x, y) || SameOnLongOperands(x, y)) ? Kinship::kGroup
                                                                              : apart;
}

}  // namespace opdiff
