// One fuzzer's share of a campaign. It takes the small cases that libFuzzer draws, adds sessions
// and cases of real size, runs and judges them all, and shrinks the failures, each within its share
// of the time.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "fuzzers/generate/large_cases.h"
#include "fuzzers/harness/batch_runner.h"
#include "fuzzers/harness/operator_record.h"
#include "fuzzers/harness/tallies.h"
#include "triage/triager.h"

namespace opdiff {

struct CampaignOptions {
  uint64_t seed = 1;
  // If not 0, it runs this many cases, and never looks at the clock, so that a seed repeats it.
  int64_t cases = 0;
  // Empty for the default.
  std::optional<double> large_share;
  // Cases are made invalid before they are added, so none is varied.
  bool invalid = false;
  // Once these return true, a batch is given up, and so is shrinking.
  std::function<bool()> batch_cancelled;
  std::function<bool()> shrinking_cancelled;
};

class Campaign {
 public:
  Campaign(std::vector<CampaignBackend*> backends, CampaignOptions options, Watcher watcher,
           Triager::File file);

  Triager& triager() { return triager_; }
  LargeCases& large_cases() { return large_; }
  TimeLedger& ledger() { return ledger_; }

  // Whether a valid, small case is worth the backends' time.
  bool Wants(const Oracle& oracle);

  void Add(Oracle oracle, Origin origin = Origin::kDrawn);

  // Adds a case that an earlier run left unshrunk. Returns false if it must wait for a run with
  // that backend.
  bool Retry(const v1::Case& message, std::string_view backend);

  // Whether a batch is full, and whether the count of cases has been reached.
  bool full() const { return runner_.full(); }
  bool complete() const { return options_.cases > 0 && cases_ >= options_.cases; }
  int64_t cases() const { return cases_; }

  // Sends a batch, and does the work that is due meanwhile.
  void Advance(const Generator& generator);

  // Runs and judges all that has been added, and shrinks for as long as it may. Returns the failing
  // cases that it had no time for.
  std::vector<WaitingFailure> Finish();

  // A case that showed new features in a backend, with those features. Empty if there is none.
  std::optional<v1::Case> TakeInteresting();

  // Features that a stored case has shown before.
  void KnowFeatures(const v1::Case& stored);

  // The results since the last call, not counting cases that have yet to be judged.
  v1::ReportRequest TakeReport();
  int64_t TakeLargeCount() { return std::exchange(large_count_, 0); }

 private:
  bool by_count() const { return options_.cases > 0; }
  bool IsUnderTest(size_t backend) const;
  SessionAbilities Abilities() const;

  void Launch();
  void Judge(std::vector<Trial> trials);
  void Learn(const Trial& trial);
  void QueueFailures(const Trial& trial);
  void Shrink();
  // Returns whether that filed a failure.
  bool ShrinkNext();
  void AddSession(std::vector<Oracle> feeds, Origin origin);
  bool LargeCasesAreDue(double margin);
  void RunLargeCases(const Generator& generator);
  void AddLargeCase(Case c);

  const std::vector<CampaignBackend*> backends_;
  const CampaignOptions options_;
  const Watcher watcher_;
  const Triager::File file_;
  Rng rng_;
  TimeLedger ledger_;
  BatchRunner runner_;
  Triager triager_;
  LargeCases large_;
  Tallies tallies_;
  std::vector<OperatorRecord> records_;
  absl::flat_hash_set<uint32_t> features_;
  std::deque<v1::Case> interesting_;
  // Passed cases that are to be run again in a session.
  std::vector<Oracle> for_sessions_;
  int64_t cases_ = 0;
  int64_t batches_ = 0;
  int64_t large_count_ = 0;
  int64_t filed_ = 0;
  int64_t last_new_feature_batch_ = 0;
  bool spare_restarts_ = false;
};

}  // namespace opdiff
