// What makes a failing case convince a maintainer: ordinary operands, and a large error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checker/oracle.h"

namespace opdiff {

// What the case has that models do not, in words: "an empty tensor", "NaN", "negative epsilon".
std::vector<std::string> UnusualOf(const Oracle& oracle);

// The parts of that. `formal` is an input's name in its operator's schema.
bool IsScale(std::string_view formal);
bool IsUnusualOperand(std::string_view formal, const Tensor& tensor);
bool IsUnusualAttribute(const Operator& op, const std::string& name, const Attribute& value);

// See opdiff.v1.Explanation.largest_error. Empty unless the case has bounds, and the outputs have
// the right types and a wrong element.
std::optional<double> LargestError(const Oracle& oracle, const Outcome& outcome);

}  // namespace opdiff
