// How far a command has come among its files, on standard error.
#pragma once

#include <cstddef>
#include <string>

#include "absl/time/time.h"

namespace opdiff::cli {

// One line that a terminal rewrites. A log gets a line every few seconds.
class Progress {
 public:
  explicit Progress(size_t files);

  void Show(size_t index, const std::string& path);
  // Makes room for other output.
  void Clear();

 private:
  size_t files_;
  bool terminal_;
  bool shown_ = false;
  absl::Time next_ = absl::InfinitePast();
};

}  // namespace opdiff::cli
