// Features of a case in ONNX Runtime, which has no coverage counters: the optimiser passes that
// changed its graph, and the operators that they took out and put in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxruntime_cxx_api.h"

namespace opdiff::ort {

// While it exists, notes the passes that change a model which this thread loads with `settings`.
class RewriteLog {
 public:
  explicit RewriteLog(Ort::SessionOptions& settings);
  ~RewriteLog();
  RewriteLog(const RewriteLog&) = delete;

  // To see the optimised graph, this may load `model` again with `settings`.
  std::vector<uint64_t> Features(std::string_view model, Ort::SessionOptions settings) const;

  // The runtime's logging function.
  static void Read(void*, OrtLoggingLevel, const char*, const char*, const char*,
                   const char* message);

 private:
  std::vector<std::string> passes_;
};

}  // namespace opdiff::ort
