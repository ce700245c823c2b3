// Sets ONNX Runtime up for a session, and loads a model in it.
#pragma once

#include <string_view>

#include "backends/backend.h"
#include "onnxruntime_cxx_api.h"

namespace opdiff::ort {

Ort::SessionOptions SettingsFor(const Session& session, const RunOptions& options);

// Throws Ort::Exception.
Ort::Session Load(std::string_view model, const Ort::SessionOptions& settings);

}  // namespace opdiff::ort
