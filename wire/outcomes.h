// What a backend did with a case, as an opdiff.v1 message.
#pragma once

#include "backends/backend.h"
#include "opdiff/v1/backend.pb.h"

namespace opdiff {

v1::CaseResult ToProto(const Outcome& outcome);

// Fails on an unknown kind, and on a tensor that is malformed or past the limits.
absl::StatusOr<Outcome> FromProto(const v1::CaseResult& message);

}  // namespace opdiff
