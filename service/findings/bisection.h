// Searches an ordered list of releases for those that have a defect.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "core/status.h"

namespace opdiff {

enum class Trial : uint8_t { kGood, kBad, kSkipped };

// Positions in the list. Between a bad release and the good one beside it lie only skipped ones.
struct BadRange {
  size_t first_bad = 0;
  size_t last_bad = 0;
  std::optional<size_t> good_before;
  std::optional<size_t> good_after;
};

// Looks for a bad release from `start` outwards, and bisects towards both ends, trying each release
// at most once. It takes the bad ones to be consecutive. Returns nothing if none is bad.
absl::StatusOr<std::optional<BadRange>> FindBadRange(
    size_t count, size_t start, absl::FunctionRef<absl::StatusOr<Trial>(size_t)> try_release);

}  // namespace opdiff
