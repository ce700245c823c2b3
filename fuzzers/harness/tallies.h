// Counts judged cases for the server: in all, and by operator and backend.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "checker/opinions.h"
#include "opdiff/v1/campaigns.pb.h"

namespace opdiff {

class Tallies {
 public:
  void Add(const Oracle& oracle, absl::Span<const Opinion> opinions);

  // A report with the counts since the last call.
  v1::ReportRequest Take();

 private:
  v1::Counters counters_;
  std::map<std::pair<std::string, std::string>, v1::Tally> tallies_;
};

}  // namespace opdiff
