// ONNX Runtime opens the files that a model names, even if it got the model as bytes.
#pragma once

#include <string_view>

#include "core/status.h"

namespace opdiff::ort {

// Refuses what is no onnx.ModelProto, and a model with external data anywhere in it.
absl::Status CheckSelfContained(std::string_view model);

}  // namespace opdiff::ort
