// The status of a finding, and its history. Each function runs inside the caller's transaction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "opdiff/v1/triage.pb.h"
#include "service/findings/versions.h"
#include "service/storage/database.h"

namespace opdiff {

// Appends an event to the finding's history. `status` is empty if the status did not change.
absl::Status AddEvent(Database& db, const std::string& id, std::string_view status,
                      std::string_view note, int64_t now);

// The finding, the one that it is a duplicate of, and so on to one that is no duplicate.
absl::StatusOr<std::vector<std::string>> DuplicateChain(Database& db, const std::string& id);

// Applies a user's change of status, severity or note. `finding` receives the updated finding.
absl::Status UpdateFinding(Database& db, const v1::UpdateFindingRequest& request, int64_t now,
                           v1::Finding& finding);

// Makes a fixed finding regressed, unless `failure` is on a version from before the fix. Returns
// whether it did. Call it before the failure is recorded.
absl::StatusOr<bool> Regress(Database& db, const std::string& id, const v1::VersionResult& failure);

// Makes an open finding fixed, unless `pass` is on a version from before one that fails.
absl::Status Fix(Database& db, const v1::VersionResult& pass);

// Stores the result for its backend version, and sets its `status` to the finding's. A result that
// neither passes nor fails never replaces an earlier one.
absl::Status RecordVersion(Database& db, v1::VersionResult& result);

}  // namespace opdiff
