// Features from the SanitizerCoverage counters of a backend's own code. This defines the hooks that
// libFuzzer also does, so no fuzz harness may use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"

namespace opdiff {

// Counters belong to the whole process. Nothing else may run instrumented code between Reset and
// Features, and only Instrumented is thread-safe.
class Coverage {
 public:
  static constexpr size_t kMostFeatures = 512;

  Coverage();

  // Whether any code other than opdiff's own has counters. With trace-pc, only once it has run.
  bool Instrumented() const;

  void Reset();

  // In ascending order, a feature for each edge that ran since Reset and the power of two of its
  // count. If there are more than kMostFeatures, those that were returned least often.
  std::vector<uint64_t> Features();

 private:
  struct Region {
    // The feature number of its first edge.
    uint64_t first = 0;
    absl::Span<uint8_t> counters;
  };

  std::vector<Region> Regions() const;

  // Those of ops/.
  absl::Span<uint8_t> own_counters_;
  absl::flat_hash_map<uint64_t, uint64_t> times_returned_;
};

}  // namespace opdiff
