// Decides which of a file's cases go to the server in one call.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "checker/shipped_runs.h"
#include "cli/commands/commands.h"
#include "worker/server_connection.h"

namespace opdiff::cli {

class CaseBatch {
 public:
  // A call holds about `most_cases`, or more if they are the feeds of one session.
  CaseBatch(const CommonFlags& common, size_t most_cases)
      : remote_(!common.server.empty()), most_cases_(most_cases) {}

  bool HasRoomFor(const Case& c) const {
    if (cases_.empty() || (bytes_ < kUsualBytes && cases_.size() < most_cases_)) return true;
    const bool fits = bytes_ + TensorBytes(c) < kRemoteBytes && cases_.size() < kRemoteCases;
    return (fits || !remote_) && SameModel(cases_.back(), c);
  }

  void Add(Case c) {
    bytes_ += TensorBytes(c);
    cases_.push_back(std::move(c));
  }

  std::vector<Case> Take() {
    bytes_ = 0;
    return std::exchange(cases_, {});
  }

 private:
  static constexpr int64_t kUsualBytes = 1 << 20;
  // Within the limits of a shared server.
  static constexpr int64_t kRemoteBytes = 48 << 20;
  static constexpr size_t kRemoteCases = 4096;

  bool remote_;
  size_t most_cases_;
  std::vector<Case> cases_;
  int64_t bytes_ = 0;
};

}  // namespace opdiff::cli
