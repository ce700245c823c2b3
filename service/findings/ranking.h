// Keeps the columns by which findings are ordered and selected up to date. Each function runs
// inside the caller's transaction.
#pragma once

#include <cstdint>
#include <string>

#include "service/storage/database.h"

namespace opdiff {

// The column `kind`. Lists give these in this order.
enum class FindingKind : uint8_t { kDefect, kDeclaredLimit, kDisputed };

// Computes the finding's severity, kind, regression and fix anew. Call it after a change to its
// description, status or versions.
absl::Status Rank(Database& db, const std::string& id);

// Notes that one of the user's models has met the finding, and those that it is a duplicate of.
absl::Status MarkMetByModel(Database& db, const std::string& id);

}  // namespace opdiff
