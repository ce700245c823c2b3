// Stored findings, fetched from the server and replayed on the backends of this machine.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzzers/courier.h"
#include "service/backend_pool.h"

namespace opdiff::cli {

// Of these families, or of all if there are none.
absl::StatusOr<std::vector<v1::StoredFinding>> FetchFindings(
    Courier& courier, const std::vector<std::string>& families);

struct Replayed {
  int findings = 0;
  // Those that `cancelled` left out.
  int left = 0;
};

// Replays the findings of the named backends, and reports the results as the campaign's.
absl::StatusOr<Replayed> ReplayFindings(Courier& courier, int64_t campaign, BackendPool& pool,
                                        const std::vector<std::string>& backends,
                                        const std::function<bool()>& cancelled);

}  // namespace opdiff::cli
