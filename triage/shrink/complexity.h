// The measure that shrinking minimises.
#pragma once

#include <vector>

#include "checker/oracle.h"

namespace opdiff {

// Of two valid cases, the one whose list is lexicographically smaller is the simpler.
using Complexity = std::vector<double>;
Complexity ComplexityOf(const Oracle& oracle);

}  // namespace opdiff
