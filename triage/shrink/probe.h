// Asks one backend whether variants of a failing case fail in the same way.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "checker/opinions.h"

namespace opdiff {

// Called with each case just before an in-process backend runs it, and with null after the last. If
// the process crashes, its supervisor can then tell which case and backend caused it.
using Watcher = std::function<void(std::string_view backend, const Case*)>;

// Runs the cases on one backend and judges them as a campaign does, without other backends.
std::vector<Opinion> Ask(Backend& backend, absl::Span<const Oracle> oracles, const Watcher& watcher,
                         const RunOptions& options = {});

// Whether a verdict becomes a finding.
inline bool IsNotable(Verdict verdict) {
  return IsFailure(verdict) || verdict == Verdict::kDisputed;
}

// Whether a failure with this verdict means restarting the backend's process.
inline bool IsFatal(Verdict verdict) {
  return verdict == Verdict::kCrash || verdict == Verdict::kTimeout;
}

// Whether a case is so large that each trial of it counts.
inline bool IsLarge(const Oracle& oracle) {
  constexpr int64_t kLargeCost = 1 << 13;
  return !oracle.status().ok() ||
         oracle.values().cost() + LeafElements(oracle.subject()) > kLargeCost;
}

class Probe {
 public:
  enum class Answer : uint8_t { kFails, kPasses, kOther };

  // `judgement` is how `c` fails on the backend. Once `cancelled` returns true, so does expired().
  Probe(Backend& backend, const Case& c, const Judgement& judgement, Watcher watcher,
        std::function<bool()> cancelled);

  std::vector<Answer> Try(absl::Span<const Oracle> oracles, const RunOptions& options = {}) const;

  // Keeps shrinking from slipping to the defect of another optimiser pass: from now on, a case
  // fails only if it also fails with `with`, and does not with `without`.
  void Pin(RunOptions with, RunOptions without) { pinned_ = {std::move(with), std::move(without)}; }

  void Unpin() { pinned_.reset(); }

  // The outcome of one run, or of the first that fails among as many as Try would make.
  Outcome Observe(const Oracle& oracle) const;

  // From now on a case fails only if it does so twice, for a backend that also fails at random.
  void Doubt() { doubts_ = true; }
  bool doubts() const { return doubts_; }

  // Re-runs a case with the full timeout: a few times, and many more if the answers differ. From
  // then on, Try repeats each case as often as that rate of failure needs.
  struct Rate {
    int runs = 0;
    int failed = 0;
  };
  Rate Measure(const Oracle& oracle);

  // Whether the failure comes often enough that a case which passes Try can be believed to pass.
  bool reliable() const { return reliable_; }

  bool message_tells_cause() const;

  Backend& backend() const { return backend_; }
  Verdict verdict() const { return verdict_; }

  // How many cases are worth sending at once, when only the first that fails is wanted.
  size_t batch() const { return IsFatal(verdict_) || repeats_ > 1 ? 1 : 6; }

  // Sets the time limit for the next stage of triage, which should stop once expired() is true.
  void Allow(absl::Duration time) { deadline_ = absl::Now() + time; }
  bool expired() const { return absl::Now() > deadline_ || cancelled_(); }

 private:
  std::vector<Answer> TryWith(absl::Span<const Oracle> oracles, RunOptions options) const;
  std::vector<Answer> TryOften(absl::Span<const Oracle> oracles, const RunOptions& options) const;
  Answer Classify(const Oracle& oracle, const Judgement& judgement) const;

  Backend& backend_;
  Verdict verdict_;
  Symptom symptom_;
  bool slight_;
  std::string signature_;
  std::optional<std::pair<RunOptions, RunOptions>> pinned_;
  Watcher watcher_;
  std::function<bool()> cancelled_;
  int repeats_ = 1;
  bool reliable_ = true;
  bool doubts_ = false;
  absl::Time deadline_ = absl::InfiniteFuture();
};

}  // namespace opdiff
