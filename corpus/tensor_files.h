// Tensors that come in files of their own, as inputs of a case or as values that someone saw.
#pragma once

#include <string>
#include <vector>

#include "core/case.h"

namespace opdiff {

// Reads a binary ONNX tensor if the name ends in .pb, and else a .npy file. Messages leave the path
// to the caller.
absl::StatusOr<Tensor> ReadTensor(const std::string& path);

// Stores the values that a user observed, if any, as the case's recorded outputs. They may include
// intermediate values of the graph.
absl::Status Record(const std::vector<NamedTensor>& seen, Case& c);

}  // namespace opdiff
