// Runs cases on a campaign's backends in batches. Other processes work on one batch while the
// harness generates the next.
#pragma once

#include <future>
#include <list>
#include <map>
#include <vector>

#include "checker/opinions.h"
#include "fuzzers/harness/campaign_backend.h"
#include "fuzzers/harness/time_ledger.h"
#include "triage/shrink/probe.h"

namespace opdiff {

// How a campaign came by a case.
enum class Origin : uint8_t { kDrawn, kSession, kLarge, kRetried };

// A case and each backend's outcome, which is yet to be judged.
struct Trial {
  Oracle oracle;
  Origin origin = Origin::kDrawn;
  std::vector<Opinion> opinions;
};

class BatchRunner {
 public:
  // Once one backend of another process is free, the others get `patience` to finish their batch.
  // After that they finish it in the background, and skip batches meanwhile.
  BatchRunner(std::vector<CampaignBackend*> backends, absl::Duration patience, Watcher watcher,
              TimeLedger& ledger);

  // In-process backends run the case at once, for coverage. For the others it joins the next batch.
  void Add(Oracle oracle, Origin origin);

  bool full() const;

  // Takes cases out of the next batch. Returns how many.
  int64_t Withdraw(absl::FunctionRef<bool(const Trial&)> unwanted);

  // Sends the next batch to the backends that are free.
  void Launch(const RunOptions& options);

  // Waits for the backends, for all of them if `all` is set, and gives the trials that have ended.
  std::vector<Trial> Wait(bool all = false);

 private:
  struct Batch {
    std::vector<Trial> trials;
    // The runs in progress, by backend.
    std::map<size_t, std::future<std::vector<Outcome>>> runs;
  };

  bool Busy(size_t backend) const;
  void Record(Batch& batch, size_t backend, std::vector<Outcome> outcomes);
  // Records the runs that have ended, and waits at most `wait` for one of the others.
  void Collect(absl::Duration wait);
  absl::Duration RestartTime() const;

  std::vector<CampaignBackend*> backends_;
  absl::Duration patience_;
  Watcher watcher_;
  TimeLedger& ledger_;
  std::vector<Trial> waiting_;
  std::list<Batch> running_;
  absl::Time launched_;
  absl::Duration restart_time_at_launch_;
};

}  // namespace opdiff
