// Values of the right types for a graph that is too large to evaluate with bounds.
#pragma once

#include <cstdint>
#include <optional>

#include "core/case.h"
#include "ops/evaluate.h"

namespace opdiff {

// The largest case that is generated or shrunk. The estimate takes a few seconds over it.
inline constexpr int64_t kMaxRegeneratedElements = int64_t{1} << 25;
inline constexpr double kMaxRegeneratedWork = 0x1p31;

// Small whole numbers, from a recipe. An integer type gets zeros and ones, since those are valid as
// indices almost anywhere.
Tensor StandIn(const TensorType& type);

// The inputs, the constants and the small computed values of a case, and a StandIn for each other
// value. Empty if the case is past the limits above, has control flow, or has a value whose type
// takes a run to find.
std::optional<Evaluator> StandInValues(const Case& c);

}  // namespace opdiff
