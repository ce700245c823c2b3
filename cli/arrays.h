// Tensors given on the command line.
#pragma once

#include <string>
#include <vector>

#include "core/case.h"

namespace opdiff::cli {

// Reads each NAME=FILE.npy or NAME=FILE.pb that was given with `flag`.
absl::StatusOr<std::vector<NamedTensor>> ReadNamedArrays(std::string_view flag,
                                                         const std::vector<std::string>& arguments);

}  // namespace opdiff::cli
