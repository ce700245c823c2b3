// Decides which of a campaign's failures are worth shrinking, and which cases worth running.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "core/rng.h"
#include "opdiff/v1/campaigns.pb.h"
#include "triage/failure_queue.h"
#include "triage/group/trigger.h"
#include "triage/reducer.h"

namespace opdiff {

class Triager {
 public:
  // Stores a failure and gives the id of its finding.
  using File = std::function<std::string(const v1::Failure&)>;

  Triager(Reducer reducer, File file) : reducer_(std::move(reducer)), file_(std::move(file)) {}

  void Learn(v1::KnownTrigger trigger);

  // Whether to skip a valid case because it fits a known trigger that mostly fails. The more time
  // such a failure costs, the more often its cases are skipped, but never always.
  bool Avoids(const Oracle& oracle);

  // Counts a failure as a hit if it plainly fits a known trigger, and otherwise queues it. So it
  // does with a sample of those that fit, in case one defect hides another. It runs nothing.
  // `alike` names the other backends of the family that fail on the case in the same way.
  void Add(const Oracle& oracle, const Judgement& judgement, Backend& backend,
           const std::vector<std::string>& alike = {});

  bool busy() const { return !queue_.empty(); }

  // Takes a failure from the queue, and counts it as a hit or reduces and files it. Returns its
  // backend.
  const Backend* WorkOnNext();

  // Drops the waiting failures of one backend.
  void Forget(const Backend& backend) { queue_.Forget(backend); }

  // Empties the queue. Returns the failures that fit no known trigger.
  std::vector<WaitingFailure> TakeWaiting();

  // Hits by finding since the last call.
  std::map<std::string, int64_t> TakeHits() { return std::exchange(hits_, {}); }
  // Since the last call, but for those of the failures that it has filed.
  std::vector<v1::Blame> TakeBlames();
  // The findings that the user's own cases have hit since the last call.
  std::set<std::string> TakeMetByModels() { return std::exchange(met_by_models_, {}); }

 private:
  struct Known {
    v1::KnownTrigger message;
    // How many cases that fit the trigger were run, and how many failures were attributed to it.
    int64_t runs = 0;
    int64_t hits = 0;
    // The defining traits of its hits that have been through the shrinker.
    std::set<std::string> sampled;
  };

  Known* Match(const Suspect& suspect, const BackendInfo& backend);
  Known* MatchUnisolated(const Suspect& suspect, const BackendInfo& backend);
  bool MaySample() const;
  // Returns whether the failure has a trait that none of the finding's shrunk ones had.
  static bool NoteSampled(Known& known, const Suspect& suspect);
  bool WantsSample(Known& known, const Suspect& suspect);
  void Hit(Known& known, const Suspect& suspect, Backend& backend,
           const std::vector<std::string>& alike);
  // Blames those of the case's operators that the trigger has, or its only one.
  void Blame(const v1::KnownTrigger& known, const Case& c,
             const std::vector<std::string>& backends);
  void ReduceAndFile(const Suspect& suspect, const WaitingFailure& waiting, bool by_model);

  Reducer reducer_;
  File file_;
  FailureQueue queue_;
  std::vector<Known> known_;
  // Positions in `known_`, by the operator of the trigger's first node.
  absl::flat_hash_map<std::string, std::vector<size_t>> by_operator_;
  std::map<std::string, int64_t> hits_;
  // By finding, operator and backend.
  std::map<std::array<std::string, 3>, int64_t> blames_;
  std::set<std::string> met_by_models_;
  // The findings that have been tried on every version.
  std::set<std::string> tried_;
  Rng rng_{0};
  const absl::Time start_ = absl::Now();
  absl::Duration sampling_time_;
};

}  // namespace opdiff
