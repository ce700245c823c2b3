// Filters, orders and pages findings. Each function runs inside the caller's transaction.
#pragma once

#include <string>
#include <vector>

#include "opdiff/v1/triage.pb.h"
#include "service/storage/database.h"

namespace opdiff {

absl::Status ListFindings(Database& db, const v1::ListFindingsRequest& request,
                          v1::ListFindingsResponse& response);

// The ids of all that the request's filters select, most severe first. Refuses one without a
// filter.
absl::StatusOr<std::vector<std::string>> FilteredIds(Database& db,
                                                     const v1::ListFindingsRequest& request);

}  // namespace opdiff
