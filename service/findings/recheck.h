// What replaying a finding does to its status.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "opdiff/v1/triage.pb.h"
#include "service/rpc/backend_pool.h"
#include "service/storage/state.h"

namespace opdiff {

struct Settlement {
  // Whether the finding still reproduces on a backend of its family.
  bool shown = false;
  bool regressed = false;
};

// Stores one finding's replay results, marks it fixed or regressed if they call for that, and fills
// in their time and status. Runs inside the caller's transaction.
absl::StatusOr<Settlement> Settle(Database& db, const std::string& id, int64_t now,
                                  std::vector<v1::VersionResult>& results);

// Stores replay results and leaves the status as it is. Runs inside the caller's transaction.
absl::Status RecordVersions(Database& db, const v1::RecordVersionsRequest& request, int64_t now,
                            v1::RecordVersionsResponse& response);

// Replays findings on the server's backends, and stores each one's results as soon as it is done.
absl::Status Recheck(State& state, BackendPool& pool, const v1::RecheckRequest& request,
                     const std::function<bool()>& cancelled, v1::RecheckResponse& response);

}  // namespace opdiff
