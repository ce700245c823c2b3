// How exactly a backend promises to compute. proto/opdiff/v1/precision.proto explains each field.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "core/dtype.h"

namespace opdiff {

struct Precision {
  enum class Operands : uint8_t { kExact, kTf32, kBFloat16, kFloat16 };

  std::optional<DType> accumulator;
  Operands matmul = Operands::kExact;
  double extra_ulps = 0;

  auto operator<=>(const Precision&) const = default;
};

}  // namespace opdiff
