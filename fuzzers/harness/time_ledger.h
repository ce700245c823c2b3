// Where a harness spends its time. It writes the sums to its journal, and its worker adds them up.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/time/clock.h"

namespace opdiff {

enum class Phase : uint8_t {
  kGenerating,  // Small cases and their bounds, and libFuzzer's own work.
  kBackends,    // Running the kernels, or waiting for another process.
  kRestarts,    // Waiting for a backend that has crashed or hangs.
  kJudging,
  kLarge,      // All the above for cases of real size.
  kShrinking,  // With the explaining and filing of failures.
};

inline constexpr std::array<std::string_view, 6> kPhaseNames = {
    "generating", "backends", "restarts", "judging", "large_cases", "shrinking"};

struct TimeSpent {
  std::array<double, kPhaseNames.size()> seconds = {};

  double& operator[](Phase phase) { return seconds[static_cast<size_t>(phase)]; }
  double operator[](Phase phase) const { return seconds[static_cast<size_t>(phase)]; }
  double Total() const;
  void Add(const TimeSpent& more);

  // Without a line break.
  std::string ToLine() const;
  bool Parse(std::string_view line);
};

class TimeLedger {
 public:
  // Books the time to a phase while it exists. Within kLarge, only kShrinking is told apart.
  class Scope {
   public:
    Scope(TimeLedger& ledger, Phase phase);
    ~Scope() { ledger_.Enter(outer_); }
    Scope(const Scope&) = delete;

   private:
    TimeLedger& ledger_;
    const Phase outer_;
  };

  // Books some of the time that has gone to the current phase to another.
  void Move(absl::Duration time, Phase to);

  const TimeSpent& total();

  // What has been spent since the last call.
  TimeSpent Take();

 private:
  void Enter(Phase phase);

  Phase phase_ = Phase::kGenerating;
  absl::Time since_ = absl::Now();
  TimeSpent total_;
  TimeSpent taken_;
};

}  // namespace opdiff
