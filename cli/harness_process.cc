#include "cli/harness_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/rng.h"
#include "core/version.h"
#include "fuzzers/scratch.h"
#include "fuzzers/triage/reducer.h"
#include "wire/messages.h"

namespace opdiff::cli {
namespace {

constexpr char kLog[] = "log";

std::string Contents(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

// The line of the log that says what went wrong: a sanitizer's or libFuzzer's, or else the last.
std::string Cause(const std::string& log) {
  std::string_view last;
  for (const std::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    if (absl::StrContains(line, "runtime error:") || absl::StrContains(line, "Check failed") ||
        absl::StartsWith(line, "SUMMARY:")) {
      return std::string(line);
    }
    last = line;
  }
  return std::string(last);
}

}  // namespace

HarnessProcess::HarnessProcess(std::vector<std::string> command, std::filesystem::path folder,
                               std::string seed_list, uint64_t seed)
    : command_(std::move(command)),
      folder_(std::move(folder)),
      seed_list_(std::move(seed_list)),
      seed_(seed) {}

HarnessProcess::~HarnessProcess() {
  if (!running()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

absl::Status HarnessProcess::Start() {
  std::filesystem::remove_all(folder_);
  std::filesystem::create_directories(folder_);
  // Only the first start reads the seeds, since one of them may be what kills the harness.
  if (!seed_list_.empty())
    std::ofstream(folder_ / scratch::kSeedList) << std::exchange(seed_list_, "");
  seed_ = Rng(seed_).Bits();
  std::vector<std::string> command = command_;
  command.push_back(absl::StrCat("--scratch=", folder_.string()));
  command.push_back(absl::StrCat("--seed=", static_cast<uint32_t>(seed_) | 1));
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder_ / kLog).c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return absl::OkStatus();
  pid_ = 0;
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot start ", command[0], " (`./dev build` makes it)"));
}

void HarnessProcess::Stop() {
  if (running() && !std::exchange(stopping_, true)) kill(pid_, SIGTERM);
}

absl::StatusOr<std::optional<v1::Failure>> HarnessProcess::Poll() {
  int status = 0;
  if (!running() || waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  // A signal that comes while it is still loading ends it without its handler.
  const bool stopped =
      WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGINT);
  if (status == 0 || stopped) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(v1::Failure failure, Autopsy(status));
  if (!stopping_) ABSL_RETURN_IF_ERROR(Start());
  return failure;
}

absl::StatusOr<v1::Failure> HarnessProcess::Autopsy(int wait_status) const {
  const std::string log = Contents(folder_ / kLog);
  const int exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
  if (exit_status == scratch::kSetupFailed) {
    return absl::UnavailableError(absl::StripAsciiWhitespace(log));
  }
  const std::string backend = Contents(folder_ / scratch::kCurrentBackend).c_str();
  const bool made = std::filesystem::exists(folder_ / scratch::kMadeCase);
  v1::Case message;
  if (backend.empty() ||
      !message.ParseFromString(
          Contents(folder_ / (made ? scratch::kMadeCase : scratch::kArtifact))) ||
      message.nodes().empty()) {
    return absl::InternalError(absl::StrCat(
        "the fuzzer died outside any backend, with wait status ", wait_status, ":\n", log));
  }
  ABSL_ASSIGN_OR_RETURN(const Case c, FromProto(message));
  const Verdict verdict = exit_status == scratch::kTimedOut ? Verdict::kTimeout : Verdict::kCrash;
  const BackendInfo info{backend, backend.substr(0, backend.find(':')), kVersion};
  const Judgement judgement{verdict, Cause(log)};
  // A sanitizer names the place in the source, which is what such crashes have in common.
  return DescribeAsItIs(c, info, judgement, Gist(c, {Verdict::kRejected, judgement.detail}));
}

}  // namespace opdiff::cli
