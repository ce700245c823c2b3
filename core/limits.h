// The largest input that opdiff accepts. Anything past these is refused before it is allocated.
#pragma once

#include <cstdint>

namespace opdiff {

inline constexpr int kMaxRank = 12;

// Elements in one tensor. For an empty tensor it bounds the product of the other dimensions.
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 24;

// Elements in all the tensors that one case computes or has generated for it.
inline constexpr int64_t kMaxCaseElements = int64_t{1} << 26;

// Multiply-adds or window reads in one node.
inline constexpr double kMaxNodeWork = 1e9;

inline constexpr int64_t kMaxFileBytes = int64_t{256} << 20;

}  // namespace opdiff
