#include "checker/races.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>

#include "ops/outline.h"

namespace opdiff {
namespace {

constexpr int64_t kLeastDividedElements = 4096;
constexpr int64_t kMostReloadedElements = 1 << 22;
constexpr RepeatLimit kShortRaceSearch = {32, absl::Milliseconds(200)};

constexpr size_t kUpdatesInput = 2;

bool CombinesUpdates(const Node& node) {
  if (!node.op.starts_with("Scatter") || node.inputs.size() <= kUpdatesInput) return false;
  const auto attribute = node.attributes.find("reduction");
  if (attribute == node.attributes.end()) return false;
  const auto* reduction = std::get_if<std::string>(&attribute->second);
  return reduction != nullptr && *reduction != "none";
}

}  // namespace

bool HasCollidingWrites(const Case& c) {
  if (std::ranges::none_of(c.nodes, CombinesUpdates)) return false;
  const absl::StatusOr<Outline> outline = OutlineOf(c);
  return std::ranges::any_of(c.nodes, [&](const Node& node) {
    if (!CombinesUpdates(node)) return false;
    const std::string& updates = node.inputs[kUpdatesInput];
    return !outline.ok() || !outline->types.contains(updates) ||
           ElementCount(outline->types.at(updates).dims) >= kLeastDividedElements;
  });
}

RepeatLimit RaceSearchLimit(const Oracle& oracle) {
  const absl::Status& status = oracle.status();
  if (absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status)) return {};
  if (HasCollidingWrites(oracle.plain())) return kLongRaceSearch;
  const int64_t leaves = LeafElements(oracle.subject());
  const bool divided = leaves >= kLeastDividedElements || absl::IsResourceExhausted(status) ||
                       (status.ok() && oracle.values().cost() >= kLeastDividedElements);
  return divided && leaves <= kMostReloadedElements ? kShortRaceSearch : RepeatLimit();
}

}  // namespace opdiff
