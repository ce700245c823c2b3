// The largest input that opdiff accepts. Anything past these is refused before it is allocated.
#pragma once

#include <cstdint>

namespace opdiff {

inline constexpr int kMaxRank = 12;

// Elements in one tensor. For an empty tensor it bounds the product of the other dimensions.
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 30;

// Elements in the computed tensors of a case that are needed at the same time.
inline constexpr int64_t kMaxLiveElements = int64_t{1} << 27;

// Multiply-adds or window reads in one node.
inline constexpr double kMaxNodeWork = 2e12;

// The lower limit on work for a node that is not computed as a blocked matrix product, such as a
// pool or an int64 MatMul.
inline constexpr double kMaxPlainWork = 1e9;

// Bodies within bodies, and the nodes that a case has once its loops are unrolled.
inline constexpr int kMaxBodyDepth = 16;
inline constexpr int64_t kMaxUnrolledNodes = int64_t{1} << 17;

// Elements that are generated for the cases of one file.
inline constexpr int64_t kMaxCaseElements = int64_t{1} << 26;

inline constexpr int64_t kMaxFileBytes = int64_t{256} << 20;

// The longest axis that a generator draws.
inline constexpr int64_t kMaxDrawnLength = int64_t{1} << 24;

// An interval takes 80 bytes, and a multiply-add of intervals some 50 ns. So a case has bounds only
// if it computes at most this many elements with this much work. The estimate judges the others.
// The margin lets in a length just past 2^21.
inline constexpr int64_t kMaxBoundedElements = (int64_t{1} << 21) + (1 << 12);
inline constexpr double kMaxBoundedWork = 0x1p22;

}  // namespace opdiff
