#include "backends/serving/fork_server.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <numeric>

#include "absl/log/check.h"
#include "backends/serving/crash_stack.h"
#include "backends/serving/process_ending.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// What comes back over the socket in place of a runner's wait status when it has answered.
constexpr int kAnswered = -1;

// Forks a child that ends with this process.
pid_t ForkBound() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(0);
  return child;
}

bool Write(int file, const google::protobuf::Message& message) {
  return ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
         message.SerializeToFileDescriptor(file);
}

bool Read(int file, google::protobuf::Message& message) {
  return lseek(file, 0, SEEK_SET) == 0 && message.ParseFromFileDescriptor(file);
}

void SendInt(int socket, int value) { (void)send(socket, &value, sizeof(value), MSG_NOSIGNAL); }

// Ends the process if the other side has.
int ReceiveInt(int socket) {
  int value = 0;
  if (TEMP_FAILURE_RETRY(recv(socket, &value, sizeof(value), 0)) != sizeof(value)) _exit(1);
  return value;
}

}  // namespace

// In memory that the processes share.
struct ForkServer::Progress {
  // The position of the running case in its request, or -1.
  std::atomic<int> index = -1;
  // The cases that the runner had begun before it.
  std::atomic<int64_t> earlier = 0;
};

ForkServer::ForkServer(const RunCase& run)
    : message_(memfd_create("message", MFD_CLOEXEC)),
      log_(memfd_create("log", MFD_CLOEXEC)),
      progress_(static_cast<Progress*>(mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                                            MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  int ends[2];
  PCHECK(message_ >= 0 && log_ >= 0 && progress_ != MAP_FAILED &&
         socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
  new (progress_) Progress;
  if (ForkBound() == 0) {
    close(ends[0]);
    ForkRunners(ends[1], run);
  }
  close(ends[1]);
  socket_ = ends[0];
}

void ForkServer::ForkRunners(int socket, const RunCase& run) const {
  PrintStackOnCrash();
  while (true) {
    const pid_t runner = ForkBound();
    if (runner == 0) Serve(socket, run);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(runner, &status, 0));
    // One that was killed while it was idle owes no answer.
    if (progress_->index >= 0) {
      SendInt(socket, status);
      ReceiveInt(socket);
    }
  }
}

void ForkServer::Serve(int socket, const RunCase& run) const {
  dup2(log_, STDOUT_FILENO);
  dup2(log_, STDERR_FILENO);
  for (int64_t begun = 0;;) {
    ReceiveInt(socket);
    progress_->index = 0;
    progress_->earlier = begun;
    v1::RunRequest request;
    v1::RunResponse response;
    CHECK(Read(message_, request));
    for (int i = 0; i < request.cases_size(); ++i) {
      progress_->index = i;
      progress_->earlier = begun++;
      *response.add_results() = run(request.cases(i), request);
    }
    request.Clear();
    // A response that is too large for a message reads as none.
    if (!Write(message_, response)) Empty(message_);
    progress_->index = -1;
    SendInt(socket, kAnswered);
  }
}

std::optional<ForkServer::Death> ForkServer::Send(const v1::RunRequest& request,
                                                  const std::vector<int>& cases,
                                                  v1::RunResponse& response) {
  v1::RunRequest part;
  if (cases.size() < request.cases_size()) {
    part = request;
    part.clear_cases();
    for (const int i : cases) *part.add_cases() = request.cases(i);
  }
  Empty(log_);
  PCHECK(Write(message_, part.cases().empty() ? request : part));
  SendInt(socket_, 0);
  if (const int status = ReceiveInt(socket_); status != kAnswered) {
    Death death{static_cast<size_t>(progress_->index.exchange(-1)), progress_->earlier == 0,
                DescribeEnding(status) + LastLines(log_)};
    // Now the next runner may start.
    SendInt(socket_, 0);
    return death;
  }
  v1::RunResponse answers;
  const bool whole = Read(message_, answers) && answers.results_size() == cases.size();
  Empty(message_);
  for (int k = 0; k < std::ssize(cases); ++k) {
    v1::CaseResult& result = *response.mutable_results(cases[k]);
    if (whole) {
      result = std::move(*answers.mutable_results(k));
    } else {
      result.set_kind(v1::CaseResult::KIND_UNSUPPORTED);
      result.set_message("the outputs are past the 2 GiB that a message holds");
    }
  }
  return std::nullopt;
}

void ForkServer::Run(const v1::RunRequest& request, v1::RunResponse& response) {
  const std::lock_guard lock(mutex_);
  std::vector<int> left(request.cases_size());
  std::iota(left.begin(), left.end(), 0);
  while (response.results_size() < request.cases_size()) response.add_results();
  while (!left.empty()) {
    std::optional<Death> death = Send(request, left, response);
    if (!death) return;
    const int suspect = left[death->index];
    std::erase(left, suspect);
    if (!death->on_first_case) death = Send(request, {suspect}, response);
    if (!death) continue;
    response.mutable_results(suspect)->set_kind(v1::CaseResult::KIND_CRASH);
    response.mutable_results(suspect)->set_message(ToUtf8(death->how));
  }
}

}  // namespace opdiff
