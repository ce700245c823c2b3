// A temporary folder that only this user can enter, and that goes with its object.
#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

#include "core/status.h"

namespace opdiff {

class PrivateFolder {
 public:
  // Its path leaves room for that of a socket, which has at most 107 bytes.
  static absl::StatusOr<PrivateFolder> Make() {
    std::error_code error;
    std::filesystem::path parent = std::filesystem::temp_directory_path(error);
    if (error || parent.is_relative() || parent.native().size() > 80) parent = "/tmp";
    std::string path = parent / "opdiff-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) {
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot make a folder in ", parent.native()));
    }
    PrivateFolder folder;
    folder.path_ = path;
    return folder;
  }

  PrivateFolder() = default;
  PrivateFolder(PrivateFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  PrivateFolder& operator=(PrivateFolder&& other) noexcept {
    std::swap(path_, other.path_);
    return *this;
  }
  ~PrivateFolder() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace opdiff
