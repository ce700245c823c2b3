// Large tensors in a few bytes. Stored cases hold recipes, so what one gives must never change.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff {

// A tensor with fewer elements than this is no larger than a recipe, and does not keep one.
inline constexpr int64_t kLeastRecipeElements = 512;

// Gives the elements of a tensor of any shape. Element `i` depends on the SplitMix64 output number
// `i` of `seed`: its high half decides whether the element is a gap, and its low half picks a
// value.
struct Recipe {
  // A vector of at least three: the value of the gaps, those to pick from, and the last element.
  Tensor values;
  uint64_t seed = 0;
  // One element in this many is not a gap.
  int64_t spacing = 1;
};

// Invalid if the recipe breaks a rule above.
absl::Status CheckRecipe(const Recipe& recipe);

}  // namespace opdiff
