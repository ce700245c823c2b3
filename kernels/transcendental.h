// The transcendental functions behind kernels/unary.h.
#pragma once

#include "absl/types/span.h"
#include "kernels/unary.h"

namespace opdiff::kernels {

// With Highway. The size is a multiple of the current target's lanes.
void ApplyTranscendental(const UnaryOp& op, absl::Span<float> values);

// With the C library, for any argument.
void ApplyTranscendental(const UnaryOp& op, absl::Span<double> values);

}  // namespace opdiff::kernels
