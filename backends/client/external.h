// The base class of backends outside this process: remote servers and supervised child processes.
#pragma once

#include <atomic>
#include <filesystem>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "backends/backend.h"
#include "backends/client/adaptive_timeout.h"
#include "backends/client/connection.h"  // IWYU pragma: export
#include "backends/client/description.h"
#include "core/status.h"

namespace opdiff {

Outcome TimedOut(absl::Duration timeout);

// Whether the backend's process had to be started again.
inline bool EndsProcess(const Outcome& outcome) {
  return outcome.kind == Outcome::Kind::kCrash || outcome.kind == Outcome::Kind::kTimeout;
}

// The error for a backend that times out even on a trivial case.
absl::Status TooSlow(absl::Duration timeout);

// Turns cases into models that the server can read, and those into batches. Once the backend is
// lost, cases are unavailable without a call for a while, so that they do not each wait for it.
class ExternalBackend : public Backend {
 public:
  // `timeout` is the longest wait for one call of small cases. `weights` is the folder from which
  // the server reads weight files, if it does.
  ExternalBackend(Description description, absl::Duration timeout,
                  std::filesystem::path weights = {});

  const BackendInfo& info() const final { return description_.info(); }
  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) final;

  const Description& description() const { return description_; }
  const ExportOptions& export_options() const { return description_.export_options(); }

  // Runs one case, exported with `written` instead of the backend's own export options.
  Outcome RunAs(const Case& c, const ExportOptions& written, const RunOptions& options);

  // Makes one call and returns the response unchecked, without retrying or finding the case at
  // fault.
  virtual absl::StatusOr<v1::RunResponse> Send(Models models) = 0;

  // Sends a trivial case. An error says why the backend cannot be used now.
  absl::Status Ping() { return Send(control()).status(); }

  // Whether it has come back with another version or precision. This object then runs nothing, as
  // its results would be filed under the old version and judged by the old precision.
  bool superseded() const { return superseded_; }

  // How many cases have outlasted the whole timeout. It rises while their batch still runs.
  int64_t hangs() const { return hangs_; }

  // The time spent on batches that failed as a whole: on finding the case at fault, and on
  // restarts.
  absl::Duration restart_time() const { return absl::Nanoseconds(restart_nanoseconds_.load()); }

 protected:
  // A trivial case. If a backend gives no result for it, no other case is to blame.
  Models control() const { return {&control_, 1}; }

  // Call this whenever the backend describes itself again. It fails, and sets superseded(), if the
  // version or the precision has changed.
  absl::Status CheckUnchanged(const v1::DescribeResponse& message);

  AdaptiveTimeout& timeouts() { return timeouts_; }

  void AddRestartTime(absl::Duration time) {
    restart_nanoseconds_ += absl::ToInt64Nanoseconds(time);
  }

  // Updates hangs(). Call this with the final outcome of each case that ran alone.
  void CountIfHang(const Outcome& outcome, const RunOptions& options) {
    if (outcome.kind == Outcome::Kind::kTimeout && options.patience >= 1) ++hangs_;
  }

 private:
  // Appends an outcome for each of at least one model. Stops early, with the reason, if the backend
  // is lost or the run is cancelled.
  virtual absl::Status RunBatch(Models models, const RunOptions& options,
                                std::vector<Outcome>& outcomes) = 0;

  // One outcome for each model.
  std::vector<Outcome> Deliver(Models models, const RunOptions& options);

  // Sends each run of cases that continue one another (see Continues) as one session if `join`.
  std::vector<Outcome> RunJoined(absl::Span<const Case> cases, const RunOptions& options,
                                 bool join);

  // The outcomes of cases that were sent as one session, from that of the last.
  void Unjoin(absl::Span<const Case> cases, const RunOptions& options,
              absl::Span<Outcome> outcomes);

  // Sends a case on its own, with `scale` times the timeout.
  Outcome RunAlone(const Case& c, ExportOptions written, RunOptions options, double scale);

  const Description description_;
  const std::filesystem::path weights_;
  const v1::ModelCase control_;
  AdaptiveTimeout timeouts_;
  std::atomic<bool> superseded_ = false;
  std::atomic<int64_t> hangs_ = 0;
  std::atomic<int64_t> restart_nanoseconds_ = 0;

  absl::Mutex mutex_;
  absl::Status lost_;
  absl::Time next_try_ = absl::InfinitePast();
};

}  // namespace opdiff
