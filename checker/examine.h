// After a case's outputs have been judged, `check` and `submit` rerun parts of its graph to confirm
// the verdict and locate the fault.
#pragma once

#include <optional>
#include <vector>

#include "checker/locate.h"
#include "checker/opinions.h"

namespace opdiff {

struct Examination {
  // The backends that can be run again. For any other, only the outputs that it already returned
  // are used.
  absl::Span<Backend* const> backends;
  RunOptions options;
  // Runs every node alone, even where the outputs leave no doubt.
  bool every_node = false;
  // The backends whose failure shows only in some runs. That each node has passed alone then proves
  // too little to blame a subgraph.
  std::vector<const Backend*> flaky;
};

// Revises the judgements of JudgeAll:
//
// - Around an operator that is not specified, a backend is run again to show its own values.
// - Where rounding could hide a fault in the outputs, a backend runs each node alone.
// - A mismatch gets its first wrong node or its smallest wrong subgraph, and the precision profile
//   that would allow it, if there is one.
//
// Returns the wrong node or subgraph, if any, for each opinion. For recorded outputs, that part
// includes the recorded values.
std::vector<std::optional<WrongPart>> Examine(const Oracle& oracle, std::vector<Opinion>& opinions,
                                              const Examination& how = {});

}  // namespace opdiff
