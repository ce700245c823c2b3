// Makes a case of real size from the plan of a small one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/rng.h"
#include "fuzzers/generate/lengths.h"
#include "fuzzers/generate/plan.h"

namespace opdiff {

// One way in which a plan can grow: a long axis, several wide ones, a large kernel or parameter, a
// high rank, or many inputs.
struct Growth {
  // The same in any plan with this operator.
  std::string role;
  // How often it deserves to be tried, against the plan's other growths.
  double weight = 1;
  // Whether the result is of interest even if it has few elements.
  bool at_any_size = false;
  std::function<void(Plan&, Rng&)> apply;
  // The cost that the result may have, as a multiple of the longest length of its class.
  double most_cost = 5;
};

// `size` must be one of kSizeClasses.
std::vector<Growth> GrowthsOf(const Plan& plan, const SizeClass& size);

struct LargeCase {
  Case value;
  // About how long it takes to judge, in the time of one element's bounds.
  double cost = 0;
};

// Builds the plan with new data, which is mostly such that sums stay exact at its lengths. Empty if
// a node cannot be drawn, or the cost is past `most_cost`. Large values are not computed, so the
// case may yet turn out undefined.
std::optional<LargeCase> BuildLarge(Plan plan, double most_cost, Rng& rng);

}  // namespace opdiff
