// Findings that seem to share a cause. Each function runs inside the caller's transaction.
#pragma once

#include <string>
#include <vector>

#include "opdiff/v1/finding.pb.h"
#include "service/storage/database.h"

namespace opdiff {

struct Kin {
  // The oldest finding of which the failure is one. Empty if there is none.
  std::string same;
  // Every finding that it shares a cause with.
  std::vector<std::string> related;
};

absl::StatusOr<Kin> FindKin(Database& db, const std::string& family, v1::Verdict verdict,
                            const v1::Trigger& trigger);

// Makes one group of a finding, these others, and all in their groups.
absl::Status JoinGroups(Database& db, const std::string& id,
                        const std::vector<std::string>& others);

// Groups the findings that have no group yet, such as those of an earlier release.
absl::Status GroupUngrouped(Database& db);

}  // namespace opdiff
