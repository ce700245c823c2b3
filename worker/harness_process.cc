#include "worker/harness_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/rng.h"
#include "core/version.h"
#include "corpus/file.h"
#include "fuzzers/harness/slice_files.h"
#include "triage/group/error_signature.h"
#include "triage/reducer.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr char kLog[] = "log";

// Empty for a file that the harness did not get to write.
std::string Contents(const std::filesystem::path& path) { return ReadFile(path).value_or(""); }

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

absl::Status HarnessProcess::Start() {
  for (const char* file :
       {kLog, scratch::kCurrentBackend, scratch::kArtifact, scratch::kMadeCase}) {
    std::filesystem::remove(folder_ / file);
  }
  const bool first = !std::exchange(started_before_, true);
  if (first && !seed_list_.empty()) {
    ABSL_RETURN_IF_ERROR(WriteFile(folder_ / scratch::kSeedList, seed_list_));
  }
  seed_ = Rng(seed_).Bits();
  std::vector<std::string> command = command_;
  command.push_back(absl::StrCat("--parent=", getpid()));
  command.push_back(absl::StrCat("--scratch=", folder_.string()));
  command.push_back(absl::StrCat("--seed=", static_cast<uint32_t>(seed_) | 1));
  if (!first) command.emplace_back("--afresh");
  return program_.Start(std::move(command), folder_ / kLog);
}

void HarnessProcess::WindDown() {
  if (!std::exchange(winding_down_, true)) program_.Signal(SIGUSR1);
}

void HarnessProcess::Stop() {
  winding_down_ = true;
  if (!std::exchange(stopping_, true)) program_.Signal(SIGTERM);
}

absl::StatusOr<std::optional<v1::Failure>> HarnessProcess::Poll() {
  const std::optional<int> status = program_.Reap();
  if (!status || *status == 0) return std::nullopt;
  // A signal that comes while it is still loading ends it without its handler.
  const int signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
  if (signal == SIGTERM || signal == SIGINT || signal == SIGUSR1) return std::nullopt;
  std::optional<v1::Failure> failure;
  // SIGKILL comes from outside, whatever case was running.
  if (signal != SIGKILL) {
    ABSL_ASSIGN_OR_RETURN(failure, Autopsy(*status));
  }
  if (!winding_down_) ABSL_RETURN_IF_ERROR(Start());
  return failure;
}

absl::StatusOr<v1::Failure> HarnessProcess::Autopsy(int wait_status) const {
  const std::string log = Contents(folder_ / kLog);
  const int exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
  if (exit_status == scratch::kSetupFailed) {
    return absl::UnavailableError(absl::StripAsciiWhitespace(log));
  }
  const std::string backend = Contents(folder_ / scratch::kCurrentBackend).c_str();
  const std::string sized = Contents(folder_ / scratch::kMadeCase);
  const std::string made =
      sized.substr(sized.find('\n') + 1, std::strtoull(sized.c_str(), nullptr, 10));
  v1::Case message;
  if (backend.empty() ||
      !message.ParseFromString(made.empty() ? Contents(folder_ / scratch::kArtifact) : made) ||
      message.nodes().empty()) {
    return absl::InternalError(absl::StrCat(
        "the fuzzer died outside any backend, with wait status ", wait_status, ":\n", log));
  }
  ABSL_ASSIGN_OR_RETURN(const Case c, FromProto(message));
  const Verdict verdict = exit_status == scratch::kTimedOut ? Verdict::kTimeout : Verdict::kCrash;
  const BackendInfo info{backend, backend.substr(0, backend.find(':')), kVersion};
  const Judgement judgement{verdict, Cause(log)};
  // A sanitizer names the place in the source, which is what such crashes have in common.
  return DescribeAsItIs(c, info, judgement,
                        ErrorSignature(c, {Verdict::kRejected, judgement.detail}));
}

}  // namespace opdiff
