// Cuts nodes out of a graph. Their inputs become the values that the reference computed for them.
#pragma once

#include <vector>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

// The nodes of `c` for which `keep` holds, as Cutter cuts them out, with what each earlier feed
// gives them.
Case Subgraph(const Case& c, const Evaluator& values, const std::vector<bool>& keep);

// Node `index` alone.
Case Alone(const Case& c, const Evaluator& values, size_t index);

// The positions of the nodes whose results node `index` reads, ascending.
std::vector<int> ProducersOf(const Case& c, size_t index);

// The nodes that a value depends on.
std::vector<bool> Ancestors(const Case& c, const std::string& value);

}  // namespace opdiff
