#include "triage/shrink/bisect.h"

#include <bit>

namespace opdiff {

int64_t LeastFailingSize(int64_t failing, absl::FunctionRef<bool(int64_t)> fails) {
  int64_t passing = 0;
  const auto attempt = [&](int64_t size) {
    if (passing < size && size < failing) (fails(size) ? failing : passing) = size;
  };
  attempt(1);
  attempt(2);

  const int64_t start = failing;
  const auto exponent = [](int64_t size) {
    return std::bit_width(static_cast<uint64_t>(size)) - 1;
  };
  for (int low = 1, high = exponent(start); high - low > 1;) {
    const int middle = (low + high) / 2;
    const int64_t power = int64_t{1} << middle;
    attempt(power + start % power);
    (failing <= power + start % power ? high : low) = middle;
  }
  for (int64_t power = 4; power < failing; power *= 2) {
    if (power + 1 < passing) continue;
    attempt(power + 1);
    if (failing != power + 1) continue;
    attempt(power);
    attempt(power - 1);
  }
  while (failing - passing > 1) attempt(passing + (failing - passing) / 2);
  return failing;
}

}  // namespace opdiff
