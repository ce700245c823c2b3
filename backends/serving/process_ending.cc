#include "backends/serving/process_ending.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace opdiff {
namespace {

constexpr off_t kTailBytes = 2000;

}  // namespace

std::string DescribeEnding(int wait_status) {
  constexpr std::pair<int, const char*> kSignals[] = {
      {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},
      {SIGBUS, "SIGBUS"},   {SIGTRAP, "SIGTRAP"}, {SIGKILL, "SIGKILL"}, {SIGTERM, "SIGTERM"}};
  const bool signalled = WIFSIGNALED(wait_status);
  // A shell reports the signal that killed its command as 128 plus its number.
  const int signal = signalled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
  for (const auto& [number, name] : kSignals) {
    if (number == signal) return absl::StrCat("killed by ", name);
  }
  return signalled ? absl::StrCat("killed by signal ", signal)
                   : absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
}

std::string LastLines(int file) {
  const off_t start = std::max<off_t>(lseek(file, 0, SEEK_END) - kTailBytes, 0);
  std::string tail(kTailBytes, '\0');
  tail.resize(std::max<ssize_t>(pread(file, tail.data(), tail.size(), start), 0));
  absl::StripTrailingAsciiWhitespace(&tail);
  if (const size_t line = tail.find('\n'); start > 0 && line != std::string::npos) {
    tail.erase(0, line + 1);
  }
  return tail.empty() ? tail : "\n" + tail;
}

void Empty(int file) {
  if (lseek(file, 0, SEEK_END) == 0) return;
  std::ignore = ftruncate(file, 0);
  lseek(file, 0, SEEK_SET);
}

}  // namespace opdiff
