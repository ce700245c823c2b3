// Releases of ONNX Runtime, which pip fetches from the index that the user has configured.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/status.h"

namespace opdiff::cli {

class OrtReleases {
 public:
  // Earlier wheels link the runtime into their Python module, and hold no library.
  static constexpr char kOldest[] = "1.19.0";

  // Asks the index which releases there are. An empty `cache` is the user's usual one.
  static absl::StatusOr<OrtReleases> List(std::filesystem::path cache);

  // Oldest first.
  std::vector<std::string> Versions() const;

  // The release's libonnxruntime.so, which is installed unless the cache has it. NOT_FOUND if its
  // wheel holds none.
  absl::StatusOr<std::filesystem::path> Library(const std::string& version) const;

 private:
  explicit OrtReleases(std::filesystem::path cache) : cache_(std::move(cache)) {}

  absl::Status Install(const std::string& version) const;

  std::filesystem::path cache_;
  // For each release, a version of Python that it has a wheel for. Empty for that of pip.
  std::map<std::string, std::string> pythons_;
};

}  // namespace opdiff::cli
