// Tells the user which backends have missed some of a campaign.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "fuzzers/harness/backend_availability.h"
#include "nlohmann/json.hpp"

namespace opdiff {

// Thread-safe.
class AvailabilityLog {
 public:
  // Adds the counts, and prints on standard error when a backend goes down or comes back.
  void Add(const BackendAvailability& span);

  // A sentence for each backend that the findings do not wholly cover.
  std::vector<std::string> Caveats() const;

  // "highway 950, ort 900": the cases that each has run.
  std::string Counts() const;

  // Whether a backend was judged on no case, or is unavailable now.
  bool AnyAbsent() const;

  nlohmann::ordered_json ToJson() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, BackendAvailability> totals_;
  std::map<std::string, int> changes_;
};

}  // namespace opdiff
