// Findings in the database. Each function runs inside the caller's transaction.
#pragma once

#include <string>

#include "opdiff/v1/triage.pb.h"
#include "service/database.h"

namespace opdiff {

// How many failing cases a finding keeps: the smallest ones.
inline constexpr int kMaxExamples = 8;

struct Filed {
  std::string id;
  bool is_new = false;
};

// Adds a failure to the finding with its cause, or starts a new one.
absl::StatusOr<Filed> FileFailure(Database& db, const v1::Failure& failure, int64_t now);

absl::Status ListFindings(Database& db, const v1::ListFindingsRequest& request,
                          v1::ListFindingsResponse& response);

absl::Status GetFinding(Database& db, const std::string& id, v1::GetFindingResponse& response);

}  // namespace opdiff
