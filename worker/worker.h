// Leases slices of campaigns and fuzzes them: the heart of both `opdiff work` and `opdiff fuzz`.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "fuzzers/harness/retrying_client.h"
#include "fuzzers/harness/time_ledger.h"
#include "worker/availability_log.h"
#include "worker/server_connection.h"
#include "worker/stop_signal.h"

namespace opdiff {

struct WorkerOptions {
  // Empty for the host's name and the process's id.
  std::string name;
  // 0 for any.
  int64_t campaign = 0;
  int jobs = 1;
  bool sanitize = false;
  absl::Duration time = absl::InfiniteDuration();
  // Exits when no campaign is left, instead of waiting for a new one.
  bool exit_when_idle = false;

  // For `opdiff fuzz`. It replays the corpus, and gives up where a worker would wait for its
  // backends or for room on the server's disk.
  bool one_off = false;
  // If not 0, the total number of cases to run. Each job runs its share as a single slice.
  int64_t cases = 0;
  // Files that libFuzzer starts from, besides the stored corpus.
  std::vector<std::string> seeds;
};

// What the jobs of a worker share. Thread-safe.
class Worker {
 public:
  // The clock starts here. `common.backends` are its backends.
  Worker(const ServerConnection& connection, const CommonFlags& common, WorkerOptions options);

  // Runs the jobs until they end, and calls `tick` often meanwhile. An error in one stops all.
  absl::Status Run(const std::function<void()>& tick);

  const ServerConnection& connection() const { return connection_; }
  const CommonFlags& common() const { return common_; }
  const WorkerOptions& options() const { return options_; }
  absl::Duration elapsed() const { return absl::Now() - start_; }

  // Whether a signal, an error or the time limit stopped the worker, at least `ago` before now.
  bool Stopped(absl::Duration ago = absl::ZeroDuration()) const;

  // A client that keeps retrying for a grace period after a stop, to deliver the last results.
  RetryingClient MakeRetryingClient();
  BackendOptions backend_options() const;

  AvailabilityLog& availability() { return availability_; }

  // Prints a line on standard error, unless it is what was last said on that topic.
  void Say(const std::string& topic, const std::string& line);

  // Whether the calling job should recheck the findings of these backends. True for only one job in
  // each `period`.
  bool TakeRecheck(const std::string& backends, absl::Duration period);

  struct Totals {
    int64_t slices = 0;
    int64_t cases = 0;
    int64_t large_cases = 0;
    // Failing cases that there was no time to shrink.
    int64_t unshrunk = 0;
    TimeSpent time;
    // The ids of the findings under which the server has filed this worker's failures.
    std::set<std::string> findings;
  };
  void Add(const Totals& more);
  Totals totals() const;

 private:
  absl::Status RunJob(int job);
  absl::StatusOr<std::vector<v1::BackendState>> DescribeBackends() const;
  void Sleep(absl::Duration duration) const;

  const ServerConnection& connection_;
  const CommonFlags common_;
  const WorkerOptions options_;
  const StopSignal signal_;
  const absl::Time start_ = absl::Now();
  std::atomic<bool> failed_ = false;
  AvailabilityLog availability_;
  mutable std::mutex mutex_;
  mutable absl::Time stop_time_;
  std::map<std::string, std::string> said_;
  std::map<std::string, absl::Time> next_recheck_;
  Totals totals_;
};

// --timeout, or the default for generated cases.
absl::Duration CaseTimeout(const CommonFlags& common);

// The specs of --backends, or the default ones.
std::vector<std::string> FuzzedBackends(const CommonFlags& common, bool sanitize);

}  // namespace opdiff
