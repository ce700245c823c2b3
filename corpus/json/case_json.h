// opdiff's own case format, which docs/formats.md describes.
#pragma once

#include <string>
#include <string_view>

#include "core/case.h"

namespace opdiff {

inline constexpr int kCaseJsonVersion = 1;

// JSON holds only UTF-8. Any other string is written as this prefix and its bytes in hexadecimal.
inline constexpr std::string_view kHexPrefix = "bytes:";

// Reads back as an equal case, bit for bit.
std::string WriteCaseJson(const Case& c);

// Refuses unknown keys and newer versions. Checks neither the wiring nor the operators.
absl::StatusOr<Case> ReadCaseJson(std::string_view text);

// The flat elements as a JSON list on one line. What JSON has no number for is a string: "NaN",
// "Infinity" or "-Infinity".
std::string TensorDataJson(const Tensor& tensor);

}  // namespace opdiff
