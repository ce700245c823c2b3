// Cases as ONNX models.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>
#include <utility>

#include "core/case.h"
#include "onnx/onnx_pb.h"

namespace opdiff {

// What the runtime that will read the model supports.
struct ExportOptions {
  int newest_opset = std::numeric_limits<int>::max();
  int newest_ir_version = std::numeric_limits<int>::max();
  // Operators that need no lowering, by domain and name, with the types of their first input.
  std::map<std::pair<std::string, std::string>, DTypeSet> native;
  // A legal model gives each output a type and a rank. Where the case's outline lacks them they
  // come from recorded outputs, or are left out. Dimensions are never given: a runtime must not be
  // told the answer.
  bool typed_outputs = true;
  // Optional: is offered each constant and tensor attribute, with a message that lacks only the
  // data. It returns true if it has made that message name the data in a file.
  std::function<bool(const Tensor&, onnx::TensorProto&)> store_externally;
  // With `symbolic_dims`, inputs are declared with the symbols of the case's session.
  SessionAbilities sessions;
};

// The model's inputs are `c.inputs`, in order. The case may be invalid, or use operators that
// opdiff does not specify. Fails, as unsupported, if no model for this reader means the same.
// `session` gets the part of the case's session in which this reader can run the model.
absl::StatusOr<onnx::ModelProto> ExportOnnx(const Case& c, const ExportOptions& options = {},
                                            Session* session = nullptr);

onnx::TensorProto ExportTensor(const Tensor& tensor, const std::string& name = "");

}  // namespace opdiff
