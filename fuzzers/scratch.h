// The files through which `opdiff fuzz` and one harness talk, in a folder of the harness's own.
#pragma once

#include <cstddef>

namespace opdiff::scratch {

// The paths of the seed inputs, separated by commas, as libFuzzer wants them.
inline constexpr char kSeedList[] = "seeds";

// The name of the backend that is running in the harness, padded with NUL.
inline constexpr char kCurrentBackend[] = "backend";
inline constexpr size_t kCurrentBackendBytes = 64;

// The input on which the harness died: a serialized opdiff.v1.Case.
inline constexpr char kArtifact[] = "artifact";

// The running case, in the same form, if the harness made it from an input: by shrinking, say.
inline constexpr char kMadeCase[] = "made";

// The longest input.
inline constexpr size_t kMaxInputBytes = 1 << 18;

// Exit statuses of the harness.
inline constexpr int kSetupFailed = 64;
inline constexpr int kTimedOut = 70;

}  // namespace opdiff::scratch
