// Legal fusions into a convolution. They matter where a weight that is not finite comes to lie on
// padding, which a convolution may skip. Each gives nothing where it does not apply.
#pragma once

#include <optional>

#include "checker/rewrites/site.h"

namespace opdiff::rewrites {

// At a convolution: a Pad of zeros before it, perhaps with a Cast between, becomes its own padding.
std::optional<Case> FoldPad(Site& site);

// At a Mul or Div of a Conv by one number for each filter: that goes into its weights and bias.
std::optional<Case> FoldScale(Site& site);

}  // namespace opdiff::rewrites
