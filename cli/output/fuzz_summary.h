// The result of a run of `opdiff fuzz`: its findings, exit status and printed summary.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "cli/output/output.h"
#include "fuzzers/harness/time_ledger.h"
#include "opdiff/v1/campaigns.pb.h"

namespace opdiff::cli {

double DecisiveShare(const v1::Counters& counters);

// The first of each group's findings. An open one is preferred to a closed one.
std::vector<v1::Finding> FirstOfGroups(const std::vector<v1::Finding>& findings);

struct FuzzSummary {
  v1::Campaign campaign;
  absl::Duration elapsed;
  // How many cases each backend has run, in words.
  std::string counts;
  int64_t large_cases = 0;
  // Summed over the jobs.
  TimeSpent time;
  // The findings that this run hit, and the stored ones that nobody has acknowledged and that this
  // run did not see pass. The most severe come first, and those kept apart are only counted.
  std::vector<v1::Finding> findings;
  int disputed = 0;
  int declared_limits = 0;
  // Those that this run hit and that a release brought in, or that a later release passes.
  std::vector<v1::Finding> regressions;
  std::vector<v1::Finding> fixes;
  // With --baseline, the ids of the findings that it accepts.
  std::optional<std::set<std::string>> accepted;
  // With --against, the ids of the findings that the change did not cause.
  std::set<std::string> excused;
  // "new", "any" or empty.
  std::string fail_on;
  bool fail_on_limits = false;
  // What the findings do not cover, in sentences.
  std::vector<std::string> caveats;
  // Whether a backend was judged on no case, or was unavailable at the end.
  bool incomplete = false;

  // Takes all the findings that this run hit, most severe first.
  void SetFindings(std::vector<v1::Finding> hit);
  // Whether it is disputed, or a declared limit that does not count.
  bool IsKeptApart(const v1::Finding& finding) const;
  // Whether the baseline lacks the finding. With no baseline: whether this run created it, or saw
  // it regress.
  bool IsNew(const v1::Finding& finding) const;
  // Whether a person has acknowledged the finding, by setting its status or through the baseline.
  bool IsAcknowledged(const v1::Finding& finding) const;
  bool FailsTheJob(const v1::Finding& finding) const;
  std::vector<std::string> NewIds() const;
  int ExitStatus() const;

  // "30 s, 41000 cases (1367/s), 96.5% decisive, 12 findings (3 new)"
  std::string Progress() const;
  // Where the time went.
  std::string TimeLine() const;
  Json ToJson() const;
  // The table of findings.
  void Print() const;
};

}  // namespace opdiff::cli
