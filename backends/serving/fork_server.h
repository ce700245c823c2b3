// Runs a runtime in forked processes, so that a crash costs a fork and not the runtime's start.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "opdiff/v1/backend.pb.h"

namespace opdiff {

// Thread-safe. It runs one request at a time.
class ForkServer {
 public:
  using RunCase = std::function<v1::CaseResult(const v1::ModelCase&, const v1::RunRequest&)>;

  // Every runner is a copy of this process as it is now, so it must have no other thread yet.
  explicit ForkServer(const RunCase& run);

  // A case gets KIND_CRASH only if it also ends a runner as its first case.
  void Run(const v1::RunRequest& request, v1::RunResponse& response);

 private:
  struct Progress;
  // Of the case at `index` among those that were sent.
  struct Death {
    size_t index;
    bool on_first_case;
    std::string how;
  };

  [[noreturn]] void ForkRunners(int socket, const RunCase& run) const;
  [[noreturn]] void Serve(int socket, const RunCase& run) const;
  std::optional<Death> Send(const v1::RunRequest& request, const std::vector<int>& cases,
                            v1::RunResponse& response);

  std::mutex mutex_;
  // Files in memory that the processes share: for messages, and for what a runner prints.
  const int message_;
  const int log_;
  Progress* const progress_;
  int socket_ = -1;
};

}  // namespace opdiff
