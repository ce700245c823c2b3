#include "worker/availability_log.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_join.h"
#include "service/findings/one_line.h"

namespace opdiff {
namespace {

// Past this, a backend that comes and goes is left to the summary.
constexpr int kAnnouncedChanges = 7;

bool Absent(const BackendAvailability& total) { return total.down || total.judged == 0; }

}  // namespace

void AvailabilityLog::Add(const BackendAvailability& span) {
  const std::lock_guard lock(mutex_);
  BackendAvailability& total = totals_[span.backend];
  const bool changed = span.down != total.down;
  total.Add(span);
  if (!changed || ++changes_[span.backend] > kAnnouncedChanges) return;
  std::cerr << absl::StrCat("opdiff: ", OnOneLine(span.backend),
                            total.down ? " is unavailable: " + OnOneLine(total.reason) : " is back",
                            "\n");
}

std::vector<std::string> AvailabilityLog::Caveats() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> caveats;
  for (const auto& [name, total] : totals_) {
    const int64_t cases = total.ran + total.unsupported + total.unavailable + total.skipped;
    const std::string ran = absl::StrCat(name, " ran ", total.ran, " of ", cases, " cases");
    if (total.down || total.unavailable > 0) {
      caveats.push_back(absl::StrCat(ran, ", and was unavailable for ", total.unavailable,
                                     total.down ? " and at the end: " : ": ",
                                     OnOneLine(total.reason)));
    } else if (total.skipped > total.ran) {
      caveats.push_back(absl::StrCat(ran, ": it was too slow for ", total.skipped));
    } else if (total.ran == 0 && cases > 0) {
      caveats.push_back(absl::StrCat(ran, ": it supports none of them"));
    } else if (total.judged == 0) {
      caveats.push_back(absl::StrCat(
          ran, cases == 0 ? ": the time was up before the first" : ": none could be judged"));
    }
  }
  return caveats;
}

std::string AvailabilityLog::Counts() const {
  const std::lock_guard lock(mutex_);
  return absl::StrJoin(totals_, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, OnOneLine(entry.first), " ", entry.second.ran);
  });
}

bool AvailabilityLog::AnyAbsent() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(totals_, [](const auto& entry) { return Absent(entry.second); });
}

nlohmann::ordered_json AvailabilityLog::ToJson() const {
  const std::lock_guard lock(mutex_);
  auto backends = nlohmann::ordered_json::object();
  for (const auto& [name, total] : totals_) {
    backends[name] = {{"ran", total.ran},
                      {"unsupported", total.unsupported},
                      {"unavailable", total.unavailable},
                      {"skipped", total.skipped},
                      {"judged", total.judged},
                      {"absent", Absent(total)},
                      {"reason", total.reason}};
  }
  return backends;
}

}  // namespace opdiff
