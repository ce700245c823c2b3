// What the flags of `check`, `run`, `convert` and `submit` add to the cases of a file.
#pragma once

#include <vector>

#include "cli/commands/commands.h"
#include "corpus/load.h"
#include "opdiff/v1/precision.pb.h"

namespace opdiff::cli {

// Reads the files of --input.
absl::StatusOr<LoadOptions> LoadOptionsOf(const DataFlags& flags);

v1::Precision ToProto(const PrecisionFlags& flags);

}  // namespace opdiff::cli
