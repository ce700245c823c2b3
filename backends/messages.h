// The requests and results of the service `Backend`, as the values of backend.h.
#pragma once

#include <vector>

#include "backends/backend.h"
#include "core/status.h"
#include "opdiff/v1/backend.pb.h"

namespace opdiff {

v1::CaseResult ToProto(const Outcome& outcome);

// Fails on an unknown kind, and on a tensor that is malformed or past the limits.
absl::StatusOr<Outcome> FromProto(const v1::CaseResult& message);

// A level of optimisation that is not known here reads as the default.
RunOptions OptionsOf(const v1::RunRequest& request);

absl::StatusOr<std::vector<NamedTensor>> InputsOf(const v1::ModelCase& message);

}  // namespace opdiff
