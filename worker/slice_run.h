// Runs one leased slice: does its recheck and merge duties, supervises its harness, and renews the
// lease, which also uploads new corpus inputs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/corpus_files.h"
#include "worker/guarded_folder.h"
#include "worker/harness_process.h"
#include "worker/line_follower.h"
#include "worker/worker.h"

namespace opdiff {

class SliceRun {
 public:
  // `job` is the index of the share of the corpus to replay, or negative for no share of its own.
  SliceRun(Worker& worker, RetryingClient& client, const v1::LeaseRequest& lease, v1::Slice slice,
           int job);

  absl::Status Run();

 private:
  absl::Status Fuzz();
  absl::Status Recheck();
  std::vector<std::string> Specs() const;
  std::vector<std::string> HarnessCommand() const;
  absl::Status Supervise(HarnessProcess& harness);
  void FollowHarness();
  bool AnyBackendDown() const;

  // Renews the lease if a renewal is due. An unreachable server is not an error.
  absl::Status Renew();
  // Waits for the server, and hands over all new inputs.
  absl::Status RenewForTheLastTime();
  // Returns whether it had inputs to send.
  absl::StatusOr<bool> Send(bool last);

  Worker& worker_;
  RetryingClient& client_;
  const std::string name_;
  const v1::Slice slice_;
  const int job_;
  const absl::Time start_ = absl::Now();
  std::unique_ptr<GuardedFolder> folder_;
  std::optional<CorpusFiles> corpus_;
  std::optional<LineFollower> journal_;
  v1::RenewLeaseRequest renewal_;
  absl::Time next_renewal_;
  bool told_to_stop_ = false;
};

}  // namespace opdiff
