// Files that the Submit page sends. They are kept on disk, and only until they have been judged.
#pragma once

#include <cstdint>
#include <fstream>
#include <functional>
#include <string_view>

#include "backends/client/private_folder.h"
#include "dashboards/content.h"
#include "service/server.h"

namespace opdiff::dashboard {

inline constexpr int64_t kMaxUploadBytes = int64_t{4} << 30;
inline constexpr int kMaxUploadFiles = 1000;

class Upload {
 public:
  explicit Upload(PrivateFolder folder) : folder_(std::move(folder)) {}

  // Starts a file. `path` is relative, and may have folders.
  absl::Status Begin(std::string_view path);
  absl::Status Append(std::string_view bytes);

  // Gives `cases`, each with its path, name and drawn inputs, and its notes and answers or else an
  // error; and the path and error of each test that is `unread`. Fails if that is the only one.
  absl::StatusOr<Content> Submit(Server& server, const std::function<bool()>& cancelled);

 private:
  absl::Status Close();

  PrivateFolder folder_;
  std::ofstream file_;
  int files_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace opdiff::dashboard
