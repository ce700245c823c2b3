// The tables of opdiff's database.
#pragma once

#include <string>

#include "core/status.h"
#include "service/database.h"

namespace opdiff {

// Creates or migrates them as needed.
absl::StatusOr<Database> OpenDatabase(const std::string& path);

}  // namespace opdiff
