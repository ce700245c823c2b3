// Why a running campaign does not advance. Each function runs inside the caller's transaction.
#pragma once

#include <string>

#include "opdiff/v1/campaigns.pb.h"
#include "service/storage/database.h"

namespace opdiff {

// Remembers which backends a worker has, whether or not a campaign wants them.
absl::Status NoteOffer(Database& db, const v1::LeaseRequest& request, int64_t now);

// Empty if workers are at it, and each of its backends is some worker's.
absl::StatusOr<std::string> WhyWaiting(Database& db, const v1::Campaign& campaign, int64_t now);

}  // namespace opdiff
