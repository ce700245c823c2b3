// Generates cases for a device: a backend that opdiff cannot connect to, which instead fetches its
// cases (assignments) and submits the results.
#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "backends/client/description.h"
#include "opdiff/v1/checker.pb.h"

namespace opdiff {

// No assignment is larger, so that a response stays under gRPC's default limit of 4 MB.
inline constexpr size_t kMaxAssignmentBytes = 512 << 10;

// A case as a device gets it and sends it back: with all of its data, and no session.
Case ForDevice(Case c);

// Fails for a case that the device does not support, or that is too large to send.
absl::StatusOr<v1::Assignment> Assign(const Description& device, const Case& subject);

// Implements Checker.Generate. `write` returns false once the client has gone.
absl::Status GenerateAssignments(const v1::GenerateRequest& request,
                                 const std::function<bool()>& cancelled,
                                 absl::FunctionRef<bool(const v1::GenerateResponse&)> write);

}  // namespace opdiff
