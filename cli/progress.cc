#include "cli/progress.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/output.h"

namespace opdiff::cli {
namespace {

constexpr absl::Duration kLogInterval = absl::Seconds(5);

}  // namespace

Progress::Progress(size_t files) : files_(files), terminal_(isatty(STDERR_FILENO) == 1) {}

void Progress::Show(size_t index, const std::string& path) {
  if (files_ < 2 || (!terminal_ && absl::Now() < next_)) return;
  next_ = absl::Now() + kLogInterval;
  Clear();
  const std::string line = absl::StrCat("[", index + 1, "/", files_, "] ", Printable(path));
  // A line that wraps could not be erased, so wrapping is off while it is written.
  std::cerr << (terminal_ ? absl::StrCat("\x1b[?7l", line, "\x1b[?7h") : line + "\n");
  shown_ = terminal_;
}

void Progress::Clear() {
  if (std::exchange(shown_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace opdiff::cli
