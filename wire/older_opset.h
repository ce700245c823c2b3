// Whether a case may be given to a runtime that is older than its opset.
#pragma once

#include "core/case.h"

namespace opdiff {

// Unsupported unless every standard node surely means at `opset` what it means at the case's own:
// the operator has no version in between, or its text is unchanged and the node uses nothing new.
absl::Status CheckSameAtOpset(const Case& c, int opset);

}  // namespace opdiff
