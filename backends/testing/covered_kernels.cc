#include "backends/testing/covered_kernels.h"

namespace opdiff {
namespace {

template <int kFirst, int kCount>
int64_t CountLeaves() {
  if constexpr (kCount == 1) {
    return 1;
  } else {
    return CountLeaves<kFirst, kCount / 2>() + CountLeaves<kFirst + kCount / 2, kCount / 2>();
  }
}

}  // namespace

int64_t NestedMatches(const int64_t* x) {
  int64_t matches = 0;
  if (x[0] == 7) {
    ++matches;
    if (x[1] == 8) {
      ++matches;
      if (x[2] == 9) ++matches;
    }
  }
  return matches;
}

int64_t SumBelow(int64_t n) {
  int64_t sum = 0;
  for (int64_t i = 0; i < n; ++i) sum += i;
  return sum;
}

int64_t ManyEdges() { return CountLeaves<0, 512>(); }

}  // namespace opdiff
