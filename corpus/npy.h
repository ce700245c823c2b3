// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace opdiff {

// Reads format versions 1 to 3, in either byte order and in C or Fortran order. Messages leave the
// path to the caller.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);
absl::StatusOr<Tensor> ParseNpy(std::string_view content);

// Version 1. NumPy lacks bfloat16, so that is written as float32, which holds it exactly.
std::string WriteNpy(const Tensor& tensor);

}  // namespace opdiff
