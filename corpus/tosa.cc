// TOSA graphs, as flatc writes them in JSON. Blocks are at the top level, or in regions from 0.60.
#include <utility>

#include "corpus/dialects.h"

namespace opdiff {
namespace {

constexpr TypeName kTypes[] = {{"BOOL", DType::kBool},     {"INT8", DType::kInt8},
                               {"INT16", DType::kInt16},   {"INT32", DType::kInt32},
                               {"INT64", DType::kInt64},   {"UINT8", DType::kUint8},
                               {"UINT16", DType::kUint16}, {"FP16", DType::kFloat16},
                               {"BF16", DType::kBFloat16}, {"FP32", DType::kFloat32}};

struct TosaOperator {
  std::string_view name;
  std::string_view domain;
  // Empty for an operator whose outputs are constants, with their data in the block's tensors.
  std::string_view op;
  int opset = 1;
};

constexpr TosaOperator kOperators[] = {
    {"CONST"},
    {"GATHER", kTosaDomain, "GATHER"},
};

using Tensors = std::map<std::string, Json>;

std::string TensorPlace(const std::string& name) { return absl::StrCat("tensor '", name, "'"); }

absl::StatusOr<TensorType> ReadType(const Json& tensor) {
  if (tensor["is_unranked"].Bool().value_or(false)) {
    return Unsupported("unranked tensors are not supported");
  }
  if (tensor["variable"].Bool().value_or(false)) return Unsupported("variables are not supported");
  ABSL_ASSIGN_OR_RETURN(const std::string name, tensor["type"].String());
  ABSL_ASSIGN_OR_RETURN(const TypeName* type, FindRow(kTypes, "TOSA type", name));
  ABSL_ASSIGN_OR_RETURN(Dims dims, tensor["shape"].Ints());
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  return TensorType{type->dtype, std::move(dims)};
}

absl::StatusOr<TensorType> TypeOf(const Tensors& tensors, const std::string& name) {
  if (!tensors.contains(name)) return Invalid(TensorPlace(name), " is not among the tensors");
  return At(TensorPlace(name), ReadType(tensors.at(name)));
}

absl::StatusOr<Tensor> ReadConstant(const Json& tensor, const TensorType& type, Reading& reading) {
  ABSL_RETURN_IF_ERROR(reading.Charge(static_cast<int64_t>(tensor["data"].size())));
  ABSL_ASSIGN_OR_RETURN(std::string bytes, tensor["data"].Bytes());
  // Some versions pad the data with zeros to a multiple of 8 bytes.
  const size_t size = ElementCount(type.dims) * SizeOf(type.dtype);
  if (bytes.size() == (size + 7) / 8 * 8 && bytes.find_first_not_of('\0', size) == bytes.npos) {
    bytes.resize(size);
  }
  return Tensor::FromBytes(type.dtype, type.dims, bytes);
}

absl::StatusOr<const TosaOperator*> RowOf(const Json& op) {
  ABSL_ASSIGN_OR_RETURN(const std::string name, op["op"].String());
  return FindRow(kOperators, "TOSA operator", name);
}

absl::Status AddOperator(const Json& json, const Tensors& tensors, Draft& draft, Reading& reading) {
  ABSL_ASSIGN_OR_RETURN(const TosaOperator* row, RowOf(json));
  Node node{.domain = std::string(row->domain), .op = std::string(row->op)};
  ABSL_ASSIGN_OR_RETURN(node.inputs, json["inputs"].Strings());
  ABSL_ASSIGN_OR_RETURN(node.outputs, json["outputs"].Strings());
  for (const std::string& name : node.outputs) {
    ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOf(tensors, name));
    if (!node.op.empty()) {
      draft.claimed[name] = type;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(Tensor value,
                          At(TensorPlace(name), ReadConstant(tensors.at(name), type, reading)));
    draft.value.constants.push_back({name, std::move(value)});
  }
  if (node.op.empty()) return absl::OkStatus();
  draft.value.opsets[node.domain] = row->opset;
  draft.value.nodes.push_back(std::move(node));
  return absl::OkStatus();
}

absl::StatusOr<Draft> ReadBlock(const Json& block, Reading& reading) {
  if (!block.is_object()) return block.Expected("an object");
  ABSL_ASSIGN_OR_RETURN(const std::vector<Json> operators, block["operators"].Objects());
  // An unsupported operator is named before its tensors.
  for (size_t i = 0; i < operators.size(); ++i) {
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("operator ", i), RowOf(operators[i]).status()));
  }
  Tensors tensors;
  ABSL_ASSIGN_OR_RETURN(const std::vector<Json> listed, block["tensors"].Objects());
  for (const Json& tensor : listed) {
    ABSL_ASSIGN_OR_RETURN(const std::string name,
                          At(absl::StrCat("tensor ", tensors.size()), tensor["name"].String()));
    if (!tensors.emplace(name, tensor).second)
      return Invalid(TensorPlace(name), " is listed twice");
  }

  Draft draft;
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> inputs, block["inputs"].Strings());
  for (const std::string& name : inputs) {
    ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOf(tensors, name));
    draft.declared.push_back(DeclaredInput::Exactly(name, type));
  }
  for (size_t i = 0; i < operators.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        At(absl::StrCat("operator ", i), AddOperator(operators[i], tensors, draft, reading)));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> outputs, block["outputs"].Strings());
  for (const std::string& name : outputs) draft.value.outputs.push_back({name});
  return draft;
}

}  // namespace

// Execution starts in the block named "main", or else in the first. Only control flow reaches the
// others.
absl::Status ReadTosa(const Json& root, Reading& reading) {
  const auto entry = [](const Json& list) {
    for (size_t i = 0; i < list.size(); ++i) {
      if (list.Element(i)["name"].String().value_or("") == "main") return list.Element(i);
    }
    return list.Element(0);
  };
  const Json blocks = (root.Has("regions") ? entry(root["regions"]) : root)["blocks"];
  if (blocks.size() == 0) return blocks.Expected("a list of one or more blocks");
  const Json block = entry(blocks);
  reading.Add(block["name"].String().value_or("main"), ReadBlock(block, reading));
  return absl::OkStatus();
}

}  // namespace opdiff
