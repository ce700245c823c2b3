// The lengths at which real kernels break, in classes of like cost.
#pragma once

#include <array>
#include <cstdint>

#include "core/rng.h"

namespace opdiff {

struct SizeClass {
  // Lengths lie around the powers of two with these exponents, and between them.
  int least_exponent;
  int most_exponent;
  // Of the time for large cases.
  double share;

  int64_t least() const { return int64_t{1} << (least_exponent - 1); }
  int64_t most() const { return int64_t{1} << most_exponent; }
};

// A fault past a length also shows at most greater ones, so each class favours its top. The tops
// are past the usual blocks, a 16-bit index and the usual limits of a grid.
inline constexpr std::array<SizeClass, 5> kSizeClasses = {
    {{8, 10, 0.12}, {11, 13, 0.18}, {14, 16, 0.38}, {17, 18, 0.14}, {19, 21, 0.18}}};

// Mostly at or just past a power of two, or a width that models use.
int64_t SampleLongLength(const SizeClass& size, Rng& rng);

// Such a length, between about half of `near` and twice it.
int64_t SampleLengthNear(double near, Rng& rng);

}  // namespace opdiff
