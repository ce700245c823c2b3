// Narrows a search for the few largest elements of a row.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace opdiff::kernels {

// Appends, in order, positions among which are those of the `k` largest or smallest elements and
// all their equals. NaN is the largest. Returns false if the row is too short or `k` too large for
// that.
bool FindCandidates(absl::Span<const float> row, int64_t k, bool largest,
                    std::vector<int64_t>& found);

}  // namespace opdiff::kernels
