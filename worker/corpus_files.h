// A campaign's corpus between the server and one harness, through the files of their slice.
#pragma once

#include <deque>
#include <filesystem>
#include <string>

#include "fuzzers/harness/retrying_client.h"
#include "worker/line_follower.h"

namespace opdiff {

class CorpusFiles {
 public:
  explicit CorpusFiles(const std::filesystem::path& folder);

  absl::Status Download(RetryingClient& client, int64_t campaign);
  bool empty() const { return empty_; }

  // Puts as many of the harness's new inputs into the request as fit. They are offered again until
  // Delivered is called with that request.
  void Gather(v1::RenewLeaseRequest& request);
  void Delivered(const v1::RenewLeaseRequest& request);

 private:
  const std::filesystem::path stored_;
  LineFollower new_;
  std::deque<std::string> undelivered_;
  bool empty_ = true;
};

}  // namespace opdiff
