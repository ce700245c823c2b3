// Loads one build of ONNX Runtime into this process.
#pragma once

#include <string>

#include "core/status.h"

namespace opdiff::ort {

// Points the runtime's C++ API at a libonnxruntime.so, and returns its version. Call it once,
// before anything else of the runtime's.
absl::StatusOr<std::string> LoadLibrary(const std::string& path);

}  // namespace opdiff::ort
