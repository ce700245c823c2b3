// Backends by the names that users give them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "backends/options.h"  // IWYU pragma: export
#include "core/status.h"

namespace opdiff {

// `spec` is one of BuiltInBackends(), "NAME=grpc://HOST:PORT[/BACKEND]" or "NAME=exec:COMMAND".
// Invalid for any other; unavailable if the backend cannot be started or reached.
absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(std::string_view spec,
                                                     const BackendOptions& options = {});

// "reference", "recorded", "highway", "highway:avx2", …, "ort", "ort:noopt", …
std::vector<std::string> BuiltInBackends();

// A program in the folder of the running one.
std::filesystem::path SiblingProgram(std::string_view name);

}  // namespace opdiff
