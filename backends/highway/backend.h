// The backend that runs opdiff's own Highway kernels.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff {

// "highway:avx2" and so on, for each SIMD target that this CPU runs, best first. The last is
// "highway:tiled": the best target with tiny blocks on three threads, for testing those paths.
std::vector<std::string> HighwayTargetNames();

// `name` is "highway", for the best target, or one of HighwayTargetNames(). Large tensors are
// divided among a thread for each core, up to eight, which all such backends share.
absl::StatusOr<std::unique_ptr<Backend>> MakeHighwayBackend(std::string_view name);

}  // namespace opdiff
