// Runs models in ONNX Runtime's CPU provider, in this process.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff::ort {

// The newest that the pinned release reads.
inline constexpr int kNewestOpset = 25;
inline constexpr int kNewestIrVersion = 13;

std::string Version();

// The graph transformers and rewrite rules that can be disabled, about in the order they run.
std::vector<std::string> Passes();

// Unsupported if the runtime says that it lacks something; invalid for its other errors.
absl::StatusOr<std::vector<Tensor>> Run(std::string_view model,
                                        const std::vector<NamedTensor>& inputs,
                                        const RunOptions& options);

}  // namespace opdiff::ort
