// Finds the least size at which a case still fails.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace opdiff {

// `failing` is a size that fails. Returns the least that `fails` was seen to hold for; the size
// just below it has been tried and does not. Each trial of a large size is slow, so it first tries
// the sizes around powers of two, where most limits lie, keeping the low bits that a tail may need.
int64_t LeastFailingSize(int64_t failing, absl::FunctionRef<bool(int64_t)> fails);

}  // namespace opdiff
