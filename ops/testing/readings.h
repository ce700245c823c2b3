// For tests of disputed readings.
#pragma once

#include <string_view>

#include "core/case.h"
#include "ops/bounded.h"

namespace opdiff {

// The first output of a valid case, on the other side of each question that it raises and that
// starts with `question`.
Bounded ExpectedOtherwise(const Case& c, std::string_view question = "");

}  // namespace opdiff
