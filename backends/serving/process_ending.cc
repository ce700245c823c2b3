#include "backends/serving/process_ending.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string_view>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace opdiff {
namespace {

constexpr size_t kTailBytes = 2000;

// Python and Rust print their top frames first, and may go on for longer than the tail. The kept
// lines then begin a little before such a report.
constexpr std::string_view kReportsWithStacks[] = {"Fatal Python error: ", " panicked at "};
constexpr off_t kSearchedBytes = 1 << 16;
constexpr size_t kLeadBytes = 300;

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
  const off_t start = std::max<off_t>(lseek(file, 0, SEEK_END) - kSearchedBytes, 0);
  std::string log(kSearchedBytes, '\0');
  log.resize(std::max<ssize_t>(pread(file, log.data(), log.size(), start), 0));
  // Python ends its report with a list of them, which can be longer than all the rest.
  log.resize(std::min(log.size(), log.rfind("\nExtension modules: ")));
  absl::StripTrailingAsciiWhitespace(&log);

  size_t first = log.size() - std::min(log.size(), kTailBytes);
  for (const std::string_view report : kReportsWithStacks) {
    const size_t found = log.find(report);
    if (found != std::string::npos) first = std::min(first, found - std::min(found, kLeadBytes));
  }
  std::string tail = log.substr(first, kTailBytes);
  // Only whole lines are kept, unless there is no other.
  if (first + kTailBytes < log.size()) tail.resize(std::min(tail.size(), tail.rfind('\n')));
  if (const size_t line = tail.find('\n'); first > 0 && line != std::string::npos) {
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
