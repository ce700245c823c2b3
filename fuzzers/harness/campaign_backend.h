// A backend as a campaign sees it: one that may be late to start, slow, or lost for a while.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "backends/backend.h"
#include "core/status.h"
#include "fuzzers/harness/backend_availability.h"

namespace opdiff {

// Once it has started, RunIfAvailable may run beside any other method. Nothing else is
// thread-safe.
class CampaignBackend : public Backend {
 public:
  using Factory = std::function<absl::StatusOr<std::unique_ptr<Backend>>()>;

  // What RunIfAvailable does about cases that hang.
  struct HangPolicy {
    // Skips the rest of a batch after a hang, so that the hang is shrunk and avoided sooner.
    bool ends_batch = false;
    // Runs the cases of a call that `cancelled` interrupted again, since one may have been hanging.
    bool confirm_pending = false;
    // The backend's timeout for one case.
    absl::Duration timeout;
  };

  // Starts the backend in the background. Every run is abandoned once `cancelled` returns true.
  CampaignBackend(const std::string& name, Factory factory, std::function<bool()> cancelled,
                  HangPolicy hangs);

  // Waits at most `wait` for the backend to start. A failed start is retried with backoff. Returns
  // false if it is still starting, and an error if the last attempt failed.
  absl::StatusOr<bool> Start(absl::Duration wait = absl::ZeroDuration());

  // Null until it has started.
  Backend* backend() const { return backend_.get(); }

  const BackendInfo& info() const override { return backend_ ? backend_->info() : absent_; }

  // Runs cases for triage. While the backend is down, it returns `unavailable` without trying.
  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) override;

  // Runs the campaign's own cases. It tries even a backend that is down, to see if it is back.
  std::vector<Outcome> RunIfAvailable(absl::Span<const Case> cases, const RunOptions& options);

  // How many runs have left a case unavailable.
  int64_t interruptions() const { return interruptions_; }

  // The time that it has lost to crashes, hangs and the restarts after them.
  absl::Duration restart_time() const;

  // These update the availability counts. Call them for the campaign's cases, not for triage's.
  void Count(absl::Span<const Outcome> outcomes);
  void CountSkipped(int64_t cases) { availability_.skipped += cases; }
  void CountJudged() { ++availability_.judged; }

  // The counts since the last call.
  BackendAvailability TakeAvailability();

 private:
  std::vector<Outcome> RunUntilCancelled(absl::Span<const Case> cases, const RunOptions& options);
  // Runs the skipped cases one by one, each to its end, until one hangs or a short time is up.
  void ConfirmPending(absl::Span<const Case> cases, std::vector<Outcome>& outcomes);

  const Factory factory_;
  const std::function<bool()> cancelled_;
  const HangPolicy hangs_;
  const BackendInfo absent_;
  std::unique_ptr<Backend> backend_;
  std::future<absl::StatusOr<std::unique_ptr<Backend>>> starting_;
  absl::Status failure_;
  absl::Duration rest_ = absl::Seconds(1);
  absl::Time next_start_ = absl::InfinitePast();
  std::atomic<int64_t> interruptions_ = 0;
  std::atomic<bool> answered_ = false;
  BackendAvailability availability_;
};

// Waits for the first of them, and for the others no longer than `patience`. Goes on without one
// that is unavailable, unless all are. Returns them all.
absl::StatusOr<std::vector<CampaignBackend*>> StartTogether(std::vector<CampaignBackend*> all,
                                                            absl::Duration patience,
                                                            absl::FunctionRef<bool()> stopped);

}  // namespace opdiff
