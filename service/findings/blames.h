// Which operators triage has blamed for a finding's failures. The matrix counts these.
// Each function runs inside the caller's transaction.
#pragma once

#include <string>

#include "opdiff/v1/triage.pb.h"
#include "service/storage/database.h"

namespace opdiff {

// Does nothing for a finding that is gone.
absl::Status AddBlame(Database& db, const v1::Blame& blame);

// Blames each operator of `failure` on its backend, for as many cases as it has hits.
absl::Status BlameOperators(Database& db, const std::string& id, const v1::Finding& failure);

absl::Status GetMatrix(Database& db, v1::GetMatrixResponse& response);

}  // namespace opdiff
