// One change to many findings. Each function runs inside the caller's transaction, so an error
// leaves all of them as they were.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "opdiff/v1/triage.pb.h"
#include "service/storage/database.h"

namespace opdiff {

// The findings that the request names or selects, each once. It is an error if there are none.
absl::StatusOr<std::vector<std::string>> IdsToUpdate(Database& db,
                                                     const v1::UpdateFindingsRequest& request);

absl::Status UpdateFindings(Database& db, const v1::UpdateFindingsRequest& request, int64_t now,
                            v1::UpdateFindingsResponse& response);

}  // namespace opdiff
