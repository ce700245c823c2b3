// Cases that a file may hold and no generator draws.
#pragma once

#include "core/case.h"
#include "core/rng.h"

namespace opdiff {

// A case of one node, with some attributes, dims and elements made extreme or left out. It may or
// may not be valid.
Case WithHostileOperands(Case c, Rng& rng);

}  // namespace opdiff
