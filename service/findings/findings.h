// Reads findings. Each function runs inside the caller's transaction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "opdiff/v1/triage.pb.h"
#include "service/storage/database.h"

namespace opdiff {

inline constexpr std::string_view kStatuses[] = {"new",       "confirmed", "known",    "duplicate",
                                                 "not_a_bug", "fixed",     "regressed"};

// Refuses a word that is none of kStatuses.
absl::Status CheckStatus(std::string_view status);

// The terms of an ORDER BY that puts the most severe first.
inline constexpr char kBySeverity[] = "severity DESC, weight DESC, hits DESC, id";

// Findings without their explanations. `clauses` follow "FROM findings".
absl::StatusOr<std::vector<v1::Finding>> SelectFindings(
    Database& db, std::string_view clauses, const std::vector<Database::Value>& parameters);

// Adds the finding's results on each version to `response`.
absl::Status ReadVersions(Database& db, const std::string& id, v1::GetFindingResponse& response);

// The only id that begins with `prefix`. For a merged finding, the id that it was merged into.
absl::StatusOr<std::string> ResolveId(Database& db, std::string_view prefix);

// A finding with its explanation, by its id or the beginning of it.
absl::StatusOr<v1::Finding> ReadFinding(Database& db, std::string_view prefix);

absl::StatusOr<v1::StoredFinding> ReadStoredFinding(Database& db, std::string_view prefix);

absl::Status DumpFindings(Database& db, const v1::DumpFindingsRequest& request,
                          v1::DumpFindingsResponse& response);

absl::Status CountFindings(Database& db, v1::CountFindingsResponse& response);

// Fills in every field but `expected`, which service/findings/expected.h adds.
absl::Status GetFinding(Database& db, const std::string& prefix, v1::GetFindingResponse& response);

}  // namespace opdiff
