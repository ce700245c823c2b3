// Values as Python source that reads back bit for bit. The source relies on templates/repro.py.in
// for the functions `tensor`, `from_bits` and `recipe`, and for its imports from onnx and math.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"
#include "wire/onnx_export.h"

namespace opdiff::python {

// A str on one line; bytes if the text is not UTF-8.
std::string String(std::string_view text);

// An expression for a NumPy array, with continuation lines indented by `indent` spaces. Fails as
// too large if it has more elements than anyone would read, unless they are all the same or it has
// a recipe.
absl::StatusOr<std::string> Array(const Tensor& tensor, int indent);

// Statements that build a model from ExportOnnx in the variable `model`. Fails as too large if one
// of its tensors is. Those that are among `leaves` keep their recipes.
absl::StatusOr<std::string> Model(const onnx::ModelProto& model,
                                  const std::vector<NamedTensor>& leaves = {});

}  // namespace opdiff::python
