// Rewrites of quantised graphs that lose accuracy by design. Each gives the graph that an optimiser
// runs instead, or nothing where it does not apply.
#pragma once

#include <optional>

#include "checker/rewrites/site.h"

namespace opdiff::rewrites {

// At the end of Quantize → Dequantize → Quantize → Dequantize: one pair, whose levels span the
// range that both pairs can hold.
std::optional<Case> MergeRanges(Site& site);

// At a Conv, ConvTranspose or Gemm between a Dequantize and a Quantize: its constant float weights
// become 256 levels that span their range and zero.
std::optional<Case> QuantizeWeights(Site& site);

// At such a node with quantised weights: its constant float bias becomes a multiple of the product
// of both scales.
std::optional<Case> QuantizeBias(Site& site);

// At a MatMul by constant 4-bit weights in blocks: each block of the other factor is rounded to 8
// bits, as `accuracy_level` 4 of MatMulNBits allows.
std::optional<Case> QuantizeActivations(Site& site);

}  // namespace opdiff::rewrites
