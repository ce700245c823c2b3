#include "fuzzers/generate/lengths.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace opdiff {
namespace {

// Image sides, channels, hidden sizes, sequence lengths, vocabularies and pixel counts.
constexpr int64_t kModelWidths[] = {
    7,     14,     24,     28,     48,     56,     77,     80,     96,      112,
    160,   192,    197,    224,    299,    320,    384,    448,    576,     640,
    768,   960,    1000,   1280,   1500,   1536,   2560,   3000,   3072,    3584,
    5120,  8960,   11008,  12544,  14336,  30522,  32000,  50176,  50257,   65025,
    98304, 128256, 150528, 151936, 250002, 307200, 409600, 921600, 1228800, 2073600};

int64_t SampleBetween(int64_t least, int64_t most, int exponent, Rng& rng) {
  std::vector<int64_t> widths;
  std::ranges::copy_if(kModelWidths, std::back_inserter(widths),
                       [&](int64_t width) { return least < width && width <= most; });
  if (!widths.empty() && rng.Chance(0.2)) return rng.Pick(widths);
  const int64_t power = int64_t{1} << exponent;
  const double kind = rng.Uniform(0, 1);
  if (kind < 0.1) return std::max<int64_t>(power - 1, 1);
  if (kind < 0.25) return power;
  if (kind < 0.65) return power + 1;
  // Whole vectors past the block, and then perhaps a tail.
  return power + rng.Between(1, std::clamp<int64_t>(power / 4, 1, 2048));
}

}  // namespace

int64_t SampleLongLength(const SizeClass& size, Rng& rng) {
  const auto exponent = [&] { return rng.Between(size.least_exponent, size.most_exponent); };
  const int64_t first = exponent();
  // The last class costs the most at its top, where few limits lie.
  const int64_t chosen = &size == &kSizeClasses.back() ? first : std::max(first, exponent());
  return SampleBetween(size.least(), size.most(), static_cast<int>(chosen), rng);
}

int64_t SampleLengthNear(double near, Rng& rng) {
  const int exponent = std::max(static_cast<int>(std::lround(std::log2(near))), 0);
  return SampleBetween(static_cast<int64_t>(near / 1.5), static_cast<int64_t>(near * 1.5), exponent,
                       rng);
}

}  // namespace opdiff
