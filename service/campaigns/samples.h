// A campaign's totals over time. Each function runs inside the caller's transaction.
#pragma once

#include "opdiff/v1/campaigns.pb.h"
#include "service/storage/database.h"

namespace opdiff {

inline constexpr int64_t kFirstSampleMilliseconds = 2000;
inline constexpr int kMaxSamples = 720;
// A worker renews its lease three times in this time, whatever its fuzzer does.
inline constexpr int64_t kGapMilliseconds = 6000;

// Call this when a worker of the campaign is heard from, before its counts are added. After a
// silence, it stores a sample at each end of that.
absl::Status NoteContact(Database& db, int64_t campaign, int64_t now_ms,
                         int64_t least_gap_ms = kGapMilliseconds);

// The campaign's totals as of its last report.
absl::StatusOr<v1::Sample> LatestSample(Database& db, int64_t campaign);

// Stores the latest sample if the sampling interval has passed. Past kMaxSamples, every second
// sample is deleted and the interval doubles.
absl::Status KeepSample(Database& db, int64_t campaign);

// Reads the stored samples, followed by the latest one.
absl::Status ReadSamples(Database& db, int64_t campaign,
                         google::protobuf::RepeatedPtrField<v1::Sample>& samples);

}  // namespace opdiff
