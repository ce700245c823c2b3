#include "fuzzers/harness/time_ledger.h"

#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace opdiff {

double TimeSpent::Total() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }

void TimeSpent::Add(const TimeSpent& more) {
  for (size_t i = 0; i < seconds.size(); ++i) seconds[i] += more.seconds[i];
}

std::string TimeSpent::ToLine() const { return absl::StrJoin(seconds, " "); }

bool TimeSpent::Parse(std::string_view line) {
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
  bool read = words.size() == seconds.size();
  for (size_t i = 0; read && i < words.size(); ++i) read = absl::SimpleAtod(words[i], &seconds[i]);
  return read;
}

TimeLedger::Scope::Scope(TimeLedger& ledger, Phase phase) : ledger_(ledger), outer_(ledger.phase_) {
  if (outer_ != Phase::kLarge || phase == Phase::kShrinking) ledger_.Enter(phase);
}

void TimeLedger::Enter(Phase phase) {
  const absl::Time now = absl::Now();
  total_[std::exchange(phase_, phase)] += absl::ToDoubleSeconds(now - std::exchange(since_, now));
}

void TimeLedger::Move(absl::Duration time, Phase to) {
  total_[phase_] -= absl::ToDoubleSeconds(time);
  total_[to] += absl::ToDoubleSeconds(time);
}

const TimeSpent& TimeLedger::total() {
  Enter(phase_);
  return total_;
}

TimeSpent TimeLedger::Take() {
  TimeSpent span = total();
  for (size_t i = 0; i < span.seconds.size(); ++i) span.seconds[i] -= taken_.seconds[i];
  taken_ = total_;
  return span;
}

}  // namespace opdiff
