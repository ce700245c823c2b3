// TFLite and nnpackage models, as flatc writes them in JSON. It leaves defaults out.
#include <algorithm>
#include <set>
#include <utility>

#include "corpus/dialects.h"
#include "corpus/json_attribute.h"

namespace opdiff {
namespace {

constexpr TypeName kTypes[] = {
    {"FLOAT32", DType::kFloat32}, {"FLOAT16", DType::kFloat16}, {"BFLOAT16", DType::kBFloat16},
    {"FLOAT64", DType::kFloat64}, {"INT8", DType::kInt8},       {"INT16", DType::kInt16},
    {"INT32", DType::kInt32},     {"INT64", DType::kInt64},     {"UINT8", DType::kUint8},
    {"UINT16", DType::kUint16},   {"UINT32", DType::kUint32},   {"UINT64", DType::kUint64},
    {"BOOL", DType::kBool}};

constexpr int64_t kCustomCode = 32;

absl::StatusOr<Attributes> ReadFillFromOptions(const Json& op) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, op["custom_options"].Bytes());
  ABSL_ASSIGN_OR_RETURN(const JsonDocument map,
                        At("custom_options", JsonDocument::FromFlexMap(bytes)));
  Attributes attributes;
  for (const auto& [name, kind] :
       {std::pair{"idx", AttributeKind::kInt}, std::pair{"val", AttributeKind::kFloat}}) {
    ABSL_ASSIGN_OR_RETURN(attributes[name],
                          At("custom_options", ReadAttribute(map.root()[name], kind)));
  }
  return attributes;
}

struct TfliteOperator {
  // The builtin's name, or the custom code.
  std::string_view name;
  std::string_view domain;
  std::string_view op;
  int opset;
  absl::StatusOr<Attributes> (*read_options)(const Json& op);
};

constexpr TfliteOperator kOperators[] = {
    {"FillFrom", kTfliteDomain, "FillFrom", 1, ReadFillFromOptions},
};

// There are two fields for the code, and the larger counts. `builtin_code` is usually a name.
absl::StatusOr<std::string> OperatorName(const Json& code) {
  ABSL_ASSIGN_OR_RETURN(int64_t number, code["deprecated_builtin_code"].Int(0));
  if (code["builtin_code"].is_string()) {
    const std::string name = *code["builtin_code"].String();
    if (name == "CUSTOM") return code["custom_code"].String();
    if (name != "ADD") return name;
  } else {
    ABSL_ASSIGN_OR_RETURN(const int64_t builtin, code["builtin_code"].Int(0));
    number = std::max(number, builtin);
  }
  if (number == kCustomCode) return code["custom_code"].String();
  return number == 0 ? "ADD" : absl::StrCat("number ", number);
}

// The element of a list that an index in the file refers to.
absl::StatusOr<Json> Indexed(const Json& list, int64_t index, std::string_view what) {
  if (index < 0 || index >= list.size()) {
    return Invalid("there is no ", what, " ", index, "; the file has ", list.size());
  }
  if (!list.Element(index).is_object()) return list.Element(index).Expected("an object");
  return list.Element(index);
}

absl::StatusOr<TensorType> ReadType(const Json& tensor) {
  if (tensor["quantization"]["scale"].size() > 0) {
    return Unsupported("quantized tensors are not supported");
  }
  if (tensor["sparsity"].present()) return Unsupported("sparse tensors are not supported");
  ABSL_ASSIGN_OR_RETURN(const bool variable, tensor["is_variable"].Bool(false));
  if (variable) return Unsupported("variable tensors are not supported");
  ABSL_ASSIGN_OR_RETURN(const std::string name, tensor["type"].String("FLOAT32"));
  ABSL_ASSIGN_OR_RETURN(const TypeName* type, FindRow(kTypes, "TFLite type", name));
  ABSL_ASSIGN_OR_RETURN(Dims dims, tensor["shape"].Ints());
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  return TensorType{type->dtype, std::move(dims)};
}

class SubgraphReader {
 public:
  SubgraphReader(const Json& model, const Json& graph, Reading& reading)
      : model_(model), graph_(graph), reading_(reading) {}

  absl::StatusOr<Draft> Read() && {
    if (!graph_.is_object()) return graph_.Expected("an object");
    ABSL_ASSIGN_OR_RETURN(const std::vector<Json> operators, graph_["operators"].Objects());
    // Operators go first, so that an unsupported one is named before its tensors.
    Case& c = draft_.value;
    for (size_t i = 0; i < operators.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(c.nodes.emplace_back(), At(Place(i), ReadOperator(operators[i])));
    }
    ABSL_RETURN_IF_ERROR(Names(graph_["inputs"], Role::kInput).status());
    for (size_t i = 0; i < operators.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(c.nodes[i].inputs,
                            At(Place(i), Names(operators[i]["inputs"], Role::kOperand)));
      ABSL_ASSIGN_OR_RETURN(c.nodes[i].outputs,
                            At(Place(i), Names(operators[i]["outputs"], Role::kResult)));
    }
    ABSL_ASSIGN_OR_RETURN(const auto outputs, Names(graph_["outputs"], Role::kOperand));
    for (const std::string& name : outputs) c.outputs.push_back({name});
    return std::move(draft_);
  }

 private:
  enum class Role : uint8_t { kInput, kOperand, kResult };

  static std::string Place(size_t index) { return absl::StrCat("operator ", index); }

  absl::StatusOr<Node> ReadOperator(const Json& op) {
    ABSL_ASSIGN_OR_RETURN(const int64_t index, op["opcode_index"].Int(0));
    ABSL_ASSIGN_OR_RETURN(const Json code, Indexed(model_["operator_codes"], index, "opcode"));
    ABSL_ASSIGN_OR_RETURN(const std::string name, OperatorName(code));
    ABSL_ASSIGN_OR_RETURN(const TfliteOperator* row, FindRow(kOperators, "TFLite operator", name));
    Node node{.domain = std::string(row->domain), .op = std::string(row->op)};
    ABSL_ASSIGN_OR_RETURN(node.attributes, row->read_options(op));
    draft_.value.opsets[node.domain] = row->opset;
    return node;
  }

  absl::StatusOr<std::vector<std::string>> Names(const Json& list, Role role) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, list.Ints());
    std::vector<std::string> names;
    for (const int64_t index : indices) {
      if (index == -1 && role == Role::kOperand) {
        names.emplace_back();
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(const Json tensor, Indexed(graph_["tensors"], index, "tensor"));
      if (!names_.contains(index)) {
        ABSL_RETURN_IF_ERROR(At(absl::StrCat("tensor ", index), Define(index, tensor, role)));
      }
      ABSL_RETURN_IF_ERROR(reading_.Charge(static_cast<int64_t>(names_[index].size())));
      names.push_back(names_[index]);
    }
    return names;
  }

  // Tensors go by index, so their names may be missing or repeated.
  absl::Status Define(int64_t index, const Json& tensor, Role role) {
    ABSL_ASSIGN_OR_RETURN(const TensorType type, ReadType(tensor));
    ABSL_ASSIGN_OR_RETURN(std::string name, tensor["name"].String(""));
    if (name.empty()) name = absl::StrCat("tensor_", index);
    while (!taken_.insert(name).second) absl::StrAppend(&name, "_", index);
    names_[index] = name;
    if (role == Role::kInput) draft_.declared.push_back(DeclaredInput::Exactly(name, type));
    if (role == Role::kResult) draft_.claimed[name] = type;
    if (role != Role::kOperand) return absl::OkStatus();

    ABSL_ASSIGN_OR_RETURN(const int64_t number, tensor["buffer"].Int(0));
    ABSL_ASSIGN_OR_RETURN(const Json buffer, Indexed(model_["buffers"], number, "buffer"));
    if (buffer["offset"].Int(0).value_or(0) > 1) {
      return Unsupported("external data is not supported");
    }
    if (buffer["data"].size() == 0 && ElementCount(type.dims) > 0) {
      return Invalid(
          "it has no data, and is neither an input nor the result of an earlier operator");
    }
    ABSL_RETURN_IF_ERROR(reading_.Charge(static_cast<int64_t>(buffer["data"].size())));
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, buffer["data"].Bytes());
    ABSL_ASSIGN_OR_RETURN(Tensor value, Tensor::FromBytes(type.dtype, type.dims, bytes));
    draft_.value.constants.push_back({name, std::move(value)});
    return absl::OkStatus();
  }

  Json model_;
  Json graph_;
  Reading& reading_;
  Draft draft_;
  std::map<int64_t, std::string> names_;
  std::set<std::string> taken_;
};

}  // namespace

absl::Status ReadTflite(const Json& root, Reading& reading) {
  const Json graphs = root["subgraphs"];
  if (graphs.size() == 0) return graphs.Expected("a list of one or more subgraphs");
  for (size_t i = 0; i < graphs.size(); ++i) {
    const Json graph = graphs.Element(i);
    const std::string place = absl::StrCat("subgraph ", i);
    const std::string name = graph["name"].String().value_or("");
    reading.Add(name.empty() ? place : name, SubgraphReader(root, graph, reading).Read(),
                graphs.size() > 1 ? place : "");
    ABSL_RETURN_IF_ERROR(reading.CheckCaseCount());
  }
  return absl::OkStatus();
}

}  // namespace opdiff
