// The operands that a backend needs as initializers: DescribeResponse.Operator.constant_inputs.
#pragma once

#include "core/case.h"
#include "core/status.h"
#include "opdiff/v1/backend.pb.h"
#include "wire/onnx_export.h"

namespace opdiff {

bool HasConstantInputs(const v1::DescribeResponse& description);

// The case with a constant in place of each graph input that is such an operand once the case is
// lowered by `options`. If one differs between feeds, only the last feed is kept. Unsupported if
// such an operand is computed from the remaining inputs, or changes from one iteration to the next.
absl::StatusOr<Case> WithConstantInputs(Case c, const v1::DescribeResponse& description,
                                        const ExportOptions& options);

}  // namespace opdiff
