// Reads findings. Each function runs inside the caller's transaction.
#pragma once

#include <string>

#include "opdiff/v1/triage.pb.h"
#include "service/database.h"

namespace opdiff {

absl::Status ListFindings(Database& db, const v1::ListFindingsRequest& request,
                          v1::ListFindingsResponse& response);

absl::Status GetFinding(Database& db, const std::string& id, v1::GetFindingResponse& response);

}  // namespace opdiff
