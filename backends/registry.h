// Backends by the names that users give them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "backends/backend.h"
#include "core/status.h"

namespace opdiff {

// Limits for backends outside this process.
struct BackendOptions {
  // How long one case may take.
  absl::Duration timeout = absl::Seconds(10);
  // How long a child process may take to start serving.
  absl::Duration startup_timeout = absl::Seconds(60);
  // The writable memory of one child process.
  int64_t memory_bytes = int64_t{8} << 30;
};

// `spec` is one of BuiltInBackends(), "NAME=grpc://HOST:PORT[/BACKEND]" or "NAME=exec:COMMAND".
// Invalid for any other; unavailable if the backend cannot be started or reached.
absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(std::string_view spec,
                                                     const BackendOptions& options = {});

// "reference", "recorded", "highway", "highway:avx2", …, "ort", "ort:noopt", …
std::vector<std::string> BuiltInBackends();

// A program in the folder of the running one.
std::filesystem::path SiblingProgram(std::string_view name);

}  // namespace opdiff
