// Reads ONNX models and tensors. What a Case cannot hold (strings, maps, sparse tensors…)
// is unsupported by name, and so is external data: nothing here opens a file. Local functions are
// inlined. Operators are not validated here.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/case.h"

namespace onnx {
class ModelProto;
class TensorProto;
class ValueInfoProto;
}  // namespace onnx

namespace opdiff {

absl::StatusOr<Tensor> ImportTensor(const onnx::TensorProto& proto);

// Its type alone, which is within the limits.
absl::StatusOr<TensorType> ImportTensorType(const onnx::TensorProto& proto);

// How many of its fields hold data. More than one is invalid.
int DataFieldCount(const onnx::TensorProto& proto);

// Stands in for ImportTensor, for a model whose data lies elsewhere.
using TensorReader = std::function<absl::StatusOr<Tensor>(const onnx::TensorProto&)>;

absl::StatusOr<ValueInfo> ImportDeclaration(const onnx::ValueInfoProto& proto);

// What a graph says about one of its inputs.
struct DeclaredInput {
  std::string name;
  DType dtype = DType::kFloat32;
  // Empty if even the rank is open.
  std::optional<std::vector<DeclaredDim>> dims;

  static DeclaredInput Exactly(std::string name, const TensorType& type);
};

// "x float32[N,3,?], i int64[…]"
std::string ToString(const std::vector<DeclaredInput>& inputs);

// Checks that each of `given` is declared, is given once and has its declared type, and that a
// symbol has one length throughout. It need not cover `declared`. A failure lists the inputs.
absl::Status CheckInputs(const std::vector<DeclaredInput>& declared,
                         const std::vector<NamedTensor>& given);

// As Session::symbols. An open dim without a name gets one.
std::map<std::string, std::vector<std::string>, std::less<>> SymbolsOf(
    const std::vector<DeclaredInput>& inputs);

// The inputs that must be fed, in order: those without an initializer.
absl::StatusOr<std::vector<DeclaredInput>> DeclaredInputs(const onnx::ModelProto& model);

// A model with its inputs, which go by name, or by position where they have none. An input that
// the model declares and also initializes may be given, and then replaces that constant.
absl::StatusOr<Case> ImportOnnx(const onnx::ModelProto& model, std::vector<NamedTensor> inputs,
                                const TensorReader& read = ImportTensor);

// The same without inputs, and so without a check of the wiring.
absl::StatusOr<Case> ImportGraph(const onnx::ModelProto& model,
                                 const TensorReader& read = ImportTensor);

// "" for "ai.onnx".
std::string CanonicalDomain(std::string_view domain);

}  // namespace opdiff
