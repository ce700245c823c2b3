// The backend that runs opdiff's own Highway kernels.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff {

inline constexpr char kHighwayBackend[] = "highway";

// "highway:avx2" and so on, for each SIMD target that this CPU runs, best first.
std::vector<std::string> HighwayTargetNames();

// `name` is "highway", for the best target, or one of HighwayTargetNames().
absl::StatusOr<std::unique_ptr<Backend>> MakeHighwayBackend(std::string_view name);

}  // namespace opdiff
