// The only code of opdiff-kit-worker that is compiled as a backend's author would for coverage.
#pragma once

#include <cstdint>

namespace opdiff {

// How many of the first three elements match 7, 8, 9, each tested only if those before it do.
int64_t NestedMatches(const int64_t* x);

// Loops `n` times.
int64_t SumBelow(int64_t n);

// Reaches 1,024 functions, once each.
int64_t ManyEdges();

}  // namespace opdiff
