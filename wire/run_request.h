// What a server of `Backend` reads from a request.
#pragma once

#include <vector>

#include "backends/backend.h"
#include "opdiff/v1/backend.pb.h"

namespace opdiff {

// A level of optimisation that is not known here reads as the default.
RunOptions OptionsOf(const v1::RunRequest& request);

absl::StatusOr<std::vector<NamedTensor>> InputsOf(const v1::ModelCase& message);

}  // namespace opdiff
