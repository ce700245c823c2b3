// Runs models in ONNX Runtime's CPU provider, in this process, once library.h has loaded it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff::ort {

// The newest opset and IR version that the loaded library reads. Its API does not say, so these try
// models on it.
int NewestOpset();
int NewestIrVersion();

// The graph transformers and rewrite rules that can be disabled, about in the order they run.
std::vector<std::string> Passes();

// Loads the model once, and runs the session's earlier feeds and then `inputs`. An outcome is
// `unsupported` if the runtime says that it lacks something, and `rejected` for its other errors.
Outcome Run(std::string_view model, const Feed& inputs, const Session& session,
            const RunOptions& options);

}  // namespace opdiff::ort
