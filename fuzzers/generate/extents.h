// The numbers that make a plan large. Campaigns raise them, and shrinking bisects them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fuzzers/generate/plan.h"

namespace opdiff {

struct Extent {
  enum class Kind : uint8_t {
    kAxis,       // The length of one axis of an input or constant.
    kParameter,  // A number in an attribute, or in an input such as `shape` or `limit`.
    kCount,      // How many variadic inputs or outputs a node has.
  };

  Kind kind = Kind::kAxis;
  // For people: "axis 1 of x0", "kernel_shape", "the number of inputs".
  std::string name;
  // The same in any plan with this operator: "X/1".
  std::string role;
  int64_t value = 0;
  // Rebuilding the plan then repairs what depends on the number.
  std::function<void(Plan&, int64_t)> set;
};

std::vector<Extent> ExtentsOf(const Plan& plan);

// Gives `to` to every axis of length `from`, and to every parameter that is `from`.
void SetEveryExtent(Plan& plan, int64_t from, int64_t to);

}  // namespace opdiff
