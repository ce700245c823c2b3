// What the migrations of the schema compute for findings that an earlier release stored.
#pragma once

#include "service/storage/database.h"

namespace opdiff {

// Ranks, groups and blames every finding, and cuts its title to the length of today's.
absl::Status BackfillVersion2(Database& db);

}  // namespace opdiff
