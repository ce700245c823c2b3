// Judges outputs that a graph's bounds refuse by the graphs into which an optimiser may rewrite it.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "checker/verdict.h"
#include "core/precision.h"
#include "ops/evaluate.h"

namespace opdiff {

// `values` are those of `c`, which has no control flow, and `mismatch` is their verdict on
// `outputs`. Gives a pass if legal fusions explain the outputs, `disputed` with the size of the
// loss if that takes a rewrite that is lossy by design, and otherwise nothing.
std::optional<Judgement> JudgeRewritten(const Case& c, const Evaluator& values,
                                        const Precision& precision, Budget budget,
                                        absl::Span<const Tensor> outputs, Tolerance tolerance,
                                        const Judgement& mismatch);

}  // namespace opdiff
