// The requests and results of the service `Backend`, as the values of backend.h.
#pragma once

#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"
#include "opdiff/v1/backend.pb.h"

namespace opdiff {

v1::CaseResult ToProto(const Outcome& outcome);

// Fails on an unknown kind, and on a tensor that is malformed or past the limits.
absl::StatusOr<Outcome> FromProto(const v1::CaseResult& message);

// Like FromProto, but never fails: a malformed result is `rejected`, and one with a tensor past the
// limits is `unsupported`. It does not set Outcome::past_limit, which is for in-process backends.
Outcome ReadOutcome(const v1::CaseResult& message);

// The `rejected` outcome for an answer that breaks the protocol. `what` says how.
Outcome MalformedAnswer(std::string_view what);

// A level of optimisation that is not known here reads as the default.
RunOptions OptionsOf(const v1::RunRequest& request);

absl::StatusOr<std::vector<NamedTensor>> InputsOf(const v1::ModelCase& message);

// Without symbols, which are in the model.
absl::StatusOr<Session> SessionOf(const v1::ModelCase& message);

v1::DescribeResponse::Sessions ToProto(const SessionAbilities& abilities);

}  // namespace opdiff
