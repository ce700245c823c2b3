// Parts of a graph as cases of their own.
#pragma once

#include <vector>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

// The nodes of `c` for which `keep` holds. What they took from the others becomes an input with the
// reference's value, or a constant if it was computed from constants alone. Results that no kept
// node consumes are the outputs, beside those that were outputs already.
Case Subgraph(const Case& c, const Evaluator& values, const std::vector<bool>& keep);

// Node `index` alone.
Case Alone(const Case& c, const Evaluator& values, size_t index);

// The nodes that a value depends on.
std::vector<bool> Ancestors(const Case& c, const std::string& value);

}  // namespace opdiff
