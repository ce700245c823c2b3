// What sets a node apart from the plainest use of its operator. Shrinking removes as many traits as
// it can, and those that remain are the conditions of a trigger.
#pragma once

#include <map>
#include <string>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

struct Trait {
  // Empty where it only matters that the attribute or input is given.
  std::string value;
  // See opdiff.v1.Trigger.Condition.
  bool defining = false;
  // For a trait that has a size.
  int64_t size = 0;
};

// By attribute or input name, or by one of the keys below.
using Traits = std::map<std::string, Trait>;

// Every node has these two.
inline constexpr char kTypeTrait[] = "(type)";
inline constexpr char kOpsetTrait[] = "(opset)";

inline constexpr char kEmptyTrait[] = "(an empty tensor)";
// These three have a size: that of the node's largest tensor, its highest rank, and the number of
// its inputs or outputs.
inline constexpr char kLongTrait[] = "(8 or more elements)";
inline constexpr char kRankTrait[] = "(a high rank)";
inline constexpr char kCountTrait[] = "(many operands)";
inline constexpr char kBroadcastTrait[] = "(broadcasting)";
inline constexpr char kSharedTrait[] = "(one operand twice)";
inline constexpr char kOutputsTrait[] = "(its optional outputs)";
inline constexpr char kNanTrait[] = "(NaN)";
inline constexpr char kInfinityTrait[] = "(infinity)";
inline constexpr char kLargeTrait[] = "(large values)";
inline constexpr char kTinyTrait[] = "(tiny values)";
inline constexpr char kNegativeTrait[] = "(negative values)";

// Every node has those of its case's session. A change of shape comes with the two before it.
inline constexpr char kSymbolicTrait[] = "(symbolic dims)";
inline constexpr char kSecondRunTrait[] = "(a second run)";
inline constexpr char kReshapedTrait[] = "(a change of shape between runs)";
inline constexpr char kThreadsTrait[] = "(several threads)";
inline constexpr char kReuseTrait[] = "(memory reuse)";

// A node needs up to this many elements for the sake of its geometry. Past that, the size itself is
// a cause.
inline constexpr int64_t kIncidentalElements = 32;

Traits SessionTraits(const Case& c);

// `values` holds at least the node's inputs and outputs.
Traits TraitsOf(const Case& c, size_t node, const Evaluator& values);

// For a structural node: its attributes and optional inputs.
Traits StructuralTraits(const Node& node, int opset);

// One of the keys for unusual data, or null for an ordinary value.
const char* DataTrait(double value);

}  // namespace opdiff
