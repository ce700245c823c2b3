#include "backends/client/child.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "backends/client/connection.h"
#include "backends/client/spawn.h"
#include "backends/serving/process_ending.h"
#include "backends/serving/worker.h"
#include "backends/weight_file.h"

namespace opdiff {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(1);

// Reads until our end of its pipe closes, which the kernel sees to however we die. Unlike
// PR_SET_PDEATHSIG, this also reaches the processes that a wrapper script starts.
constexpr char kGuardScript[] = R"(trap '' HUP INT TERM; read _; rm -rf -- "$@"; kill -KILL 0)";

// The limit is on writable memory, so a virtual machine may still reserve address space. It is
// soft, so a command that needs more, as AddressSanitizer does, can lift it.
constexpr char kLaunchScript[] = R"(
  { ulimit -S -c 0; ulimit -S -d "$1"; echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
  export "$2" "$3"; shift 3; exec "$@")";

// This process's environment without opdiff's secrets, for which a backend has no use.
std::vector<char*> ChildEnvironment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const bool secret = text.starts_with("OPDIFF_TOKEN=") || text.starts_with("OPDIFF_WEBHOOK=") ||
                        text.starts_with("OPDIFF_BACKEND_TOKEN_");
    if (!secret) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Runs a shell script in a process group; 0 starts a new one.
absl::StatusOr<pid_t> SpawnScript(const char* script, const std::vector<std::string>& arguments,
                                  pid_t group, std::optional<int> input, int output) {
  std::vector<std::string> command = {"/bin/sh", "-c", script, "opdiff"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const std::vector<char*> environment = ChildEnvironment();
  return Spawn(std::move(command), {.input = input,
                                    .output = output,
                                    .group = group,
                                    .reset_signals = true,
                                    .environment = environment.data()});
}

void KillAndReap(pid_t pid) {
  kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

bool Listens(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool connected = connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(fd);
  return connected;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const std::vector<std::string>& command,
                                                    const BackendOptions& options,
                                                    const std::function<bool()>& cancelled,
                                                    const std::filesystem::path& weights) {
  std::unique_ptr<Child> child(new Child);
  ABSL_RETURN_IF_ERROR(child->Launch(command, options.memory_bytes, weights));
  ABSL_RETURN_IF_ERROR(child->AwaitListening(options.startup_timeout, cancelled));
  return child;
}

absl::Status Child::Launch(const std::vector<std::string>& command, int64_t memory_bytes,
                           const std::filesystem::path& weights) {
  ABSL_ASSIGN_OR_RETURN(folder_, PrivateFolder::Make());
  log_ = open((folder_.path() / "log").c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  int ends[2];
  if (log_ < 0 || pipe2(ends, O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open files for a child process");
  }
  lifeline_ = ends[1];
  const absl::Cleanup close_reading_end = [&] { close(ends[0]); };
  std::vector<std::string> folders = {folder_.path()};
  if (!weights.empty()) folders.push_back(weights);
  ABSL_ASSIGN_OR_RETURN(guard_, SpawnScript(kGuardScript, folders, 0, ends[0], log_));

  std::vector<std::string> arguments = {absl::StrCat(memory_bytes / 1024),
                                        absl::StrCat(kListenVariable, "=", address()),
                                        absl::StrCat(kWeightsVariable, "=", weights.native())};
  arguments.insert(arguments.end(), command.begin(), command.end());
  ABSL_ASSIGN_OR_RETURN(pid_, SpawnScript(kLaunchScript, arguments, guard_, std::nullopt, log_));
  return absl::OkStatus();
}

absl::Status Child::AwaitListening(absl::Duration timeout, const std::function<bool()>& cancelled) {
  const absl::Time deadline = absl::Now() + timeout;
  while (!Listens(socket_path())) {
    ABSL_RETURN_IF_ERROR(CheckWanted(cancelled));
    if (const std::optional<std::string> ending = Ending(kPollInterval)) {
      return absl::UnavailableError(*ending);
    }
    if (absl::Now() > deadline) {
      return absl::UnavailableError(absl::StrCat("not listening at $", kListenVariable, " after ",
                                                 absl::FormatDuration(timeout), LogTail()));
    }
  }
  return absl::OkStatus();
}

Child::~Child() {
  if (guard_ != 0) kill(-guard_, SIGKILL);
  if (pid_ != 0 && !wait_status_) KillAndReap(pid_);
  if (guard_ != 0) KillAndReap(guard_);
  if (lifeline_ >= 0) close(lifeline_);
  if (log_ >= 0) close(log_);
}

std::string Child::address() const { return absl::StrCat("unix:", socket_path().native()); }

std::optional<std::string> Child::Ending(absl::Duration patience) {
  const absl::Time deadline = absl::Now() + patience;
  while (!wait_status_) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) {
      wait_status_ = status;
    } else if (absl::Now() >= deadline) {
      return std::nullopt;
    } else {
      absl::SleepFor(kPollInterval);
    }
  }
  return DescribeEnding(*wait_status_) + LogTail();
}

void Child::ClearLog() const { Empty(log_); }

std::string Child::LogTail() const { return LastLines(log_); }

}  // namespace opdiff
