// Limits for backends outside this process.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/time/time.h"

namespace opdiff {

struct BackendOptions {
  // How long one case may take.
  absl::Duration timeout = absl::Seconds(10);
  // How long a child process may take to start serving.
  absl::Duration startup_timeout = absl::Seconds(60);
  // The writable memory of one child process.
  int64_t memory_bytes = int64_t{8} << 30;
  // Once this returns true, the wait for a first start is given up.
  std::function<bool()> cancelled;
};

}  // namespace opdiff
