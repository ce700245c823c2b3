#include "wire/onnx_import.h"

#include <algorithm>
#include <climits>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/narrow.h"
#include "onnx/onnx_pb.h"
#include "wire/onnx_functions.h"

namespace opdiff {
namespace {

using onnx::AttributeProto;

absl::StatusOr<DType> ImportType(int number) {
  if (const std::optional<DType> dtype = DTypeFromOnnx(number)) return *dtype;
  if (number <= 0) return Invalid("the element type is missing");
  if (!onnx::TensorProto::DataType_IsValid(number)) {
    return Unsupported("element type ", number, " is not supported");
  }
  return Unsupported("element type ", onnx::TensorProto::DataType_Name(number),
                     " is not supported");
}

absl::Status CheckCount(int64_t count, std::string_view field, const TensorType& type) {
  if (count == ElementCount(type.dims)) return absl::OkStatus();
  return Invalid(count, " values in ", field, " for ", ToString(type), "; expected ",
                 ElementCount(type.dims));
}

template <typename T>
absl::StatusOr<Tensor> FromField(const google::protobuf::RepeatedField<T>& values,
                                 std::string_view field, const TensorType& type) {
  if (kNarrowTypes.contains(type.dtype)) {
    // Each value holds one byte of the packed elements.
    return FromPacked(type, std::string(values.begin(), values.end()));
  }
  ABSL_RETURN_IF_ERROR(CheckCount(values.size(), field, type));
  if (SizeOf(type.dtype) == sizeof(T)) {
    return Tensor::FromBytes(
        type.dtype, type.dims,
        {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }
  // A wider field holds narrow integers, and the bits of 16-bit floats.
  const DType stored = IsFloat(type.dtype) ? DType::kUint16 : type.dtype;
  Tensor tensor(stored, type.dims);
  for (int i = 0; i < values.size(); ++i) {
    const auto value = static_cast<Int128>(values[i]);
    if (value < MinValue(stored) || value > MaxValue(stored)) {
      return Invalid(field, " holds ", values[i], ", which does not fit ", Name(type.dtype));
    }
    tensor.SetInt(i, value);
  }
  return Tensor::FromBytes(type.dtype, type.dims, tensor.bytes());
}

// Early models leave the type out, and the field that is set tells it.
absl::StatusOr<AttributeProto::AttributeType> TypeOf(const AttributeProto& proto) {
  const std::pair<AttributeProto::AttributeType, bool> fields[] = {
      {AttributeProto::INT, proto.has_i()},
      {AttributeProto::FLOAT, proto.has_f()},
      {AttributeProto::STRING, proto.has_s()},
      {AttributeProto::TENSOR, proto.has_t()},
      {AttributeProto::GRAPH, proto.has_g()},
      {AttributeProto::INTS, proto.ints_size() > 0},
      {AttributeProto::FLOATS, proto.floats_size() > 0},
      {AttributeProto::STRINGS, proto.strings_size() > 0},
  };
  AttributeProto::AttributeType type = proto.type();
  for (const auto& [field, set] : fields) {
    if (!set) continue;
    if (type != AttributeProto::UNDEFINED && type != field) {
      return Invalid("its value is ", AttributeProto::AttributeType_Name(field), "; expected ",
                     AttributeProto::AttributeType_Name(type));
    }
    type = field;
  }
  if (type == AttributeProto::UNDEFINED) return Invalid("it has neither a type nor a value");
  return type;
}

absl::StatusOr<ValueType> ImportValueType(const onnx::TypeProto& proto) {
  ValueType type{.optional = proto.has_optional_type()};
  const onnx::TypeProto* inner = type.optional ? &proto.optional_type().elem_type() : &proto;
  type.sequence = inner->has_sequence_type();
  if (type.sequence) inner = &inner->sequence_type().elem_type();
  if (inner->value_case() == onnx::TypeProto::VALUE_NOT_SET) return type;
  if (inner->has_map_type()) return Unsupported("maps are not supported");
  if (inner->has_sparse_tensor_type()) return Unsupported("sparse tensors are not supported");
  if (!inner->has_tensor_type())
    return Unsupported("opaque values and nested sequences are not supported");
  const onnx::TypeProto::Tensor& tensor = inner->tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) {
    ABSL_ASSIGN_OR_RETURN(type.dtype, ImportType(tensor.elem_type()));
  }
  if (!tensor.has_shape()) return type;
  type.dims.emplace();
  for (const onnx::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
    // Some exporters write -1 for an open length.
    type.dims->push_back(dim.has_dim_value() && dim.dim_value() != -1
                             ? DeclaredDim{.length = dim.dim_value()}
                             : DeclaredDim{.symbol = std::string(dim.dim_param())});
  }
  return type;
}

absl::StatusOr<Attribute> ImportAttribute(const AttributeProto& proto, const TensorReader& read) {
  if (!proto.ref_attr_name().empty()) {
    return Invalid("it refers to '", proto.ref_attr_name(), "' outside a function");
  }
  ABSL_ASSIGN_OR_RETURN(const AttributeProto::AttributeType type, TypeOf(proto));
  switch (type) {
    case AttributeProto::INT:
      return Attribute(proto.i());
    case AttributeProto::FLOAT:
      return Attribute(proto.f());
    case AttributeProto::STRING:
      return Attribute(std::string(proto.s()));
    case AttributeProto::INTS:
      return Attribute(std::vector<int64_t>(proto.ints().begin(), proto.ints().end()));
    case AttributeProto::FLOATS:
      return Attribute(std::vector<float>(proto.floats().begin(), proto.floats().end()));
    case AttributeProto::STRINGS:
      return Attribute(std::vector<std::string>(proto.strings().begin(), proto.strings().end()));
    case AttributeProto::TENSOR: {
      ABSL_ASSIGN_OR_RETURN(Tensor tensor, read(proto.t()));
      return Attribute(std::move(tensor));
    }
    case AttributeProto::TYPE_PROTO: {
      ABSL_ASSIGN_OR_RETURN(ValueType declared, ImportValueType(proto.tp()));
      return Attribute(std::move(declared));
    }
    default:
      return Unsupported("attributes of type ", AttributeProto::AttributeType_Name(type),
                         " are not supported");
  }
}

absl::Status AddAttribute(const AttributeProto& proto, const TensorReader& read,
                          Attributes& attributes) {
  const std::string place = absl::StrCat("attribute '", proto.name(), "'");
  ABSL_ASSIGN_OR_RETURN(Attribute value, At(place, ImportAttribute(proto, read)));
  if (attributes.emplace(proto.name(), std::move(value)).second) return absl::OkStatus();
  return Invalid(place, " is given twice");
}

absl::StatusOr<NestedGraph> ImportNested(const onnx::GraphProto& proto, const TensorReader& read,
                                         bool in_function);

absl::StatusOr<BodyNode> ImportNode(const onnx::NodeProto& proto, const TensorReader& read,
                                    bool in_function) {
  BodyNode body{.node = {.domain = CanonicalDomain(proto.domain()),
                         .op = std::string(proto.op_type()),
                         .inputs = {proto.input().begin(), proto.input().end()},
                         .outputs = {proto.output().begin(), proto.output().end()},
                         .name = std::string(proto.name())},
                .overload = std::string(proto.overload())};
  if (body.node.op.empty()) return Invalid("op_type is missing");
  for (const AttributeProto& attribute : proto.attribute()) {
    if (in_function && !attribute.ref_attr_name().empty()) {
      body.references.emplace(attribute.name(), attribute.ref_attr_name());
    } else if (TypeOf(attribute).value_or(AttributeProto::UNDEFINED) == AttributeProto::GRAPH) {
      ABSL_ASSIGN_OR_RETURN(body.graphs.emplace_back(),
                            At(attribute.name(), ImportNested(attribute.g(), read, in_function)));
      body.graphs.back().attribute = attribute.name();
    } else {
      ABSL_RETURN_IF_ERROR(AddAttribute(attribute, read, body.node.attributes));
    }
  }
  return body;
}

absl::StatusOr<std::vector<BodyNode>> ImportNodes(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto>& protos, const TensorReader& read,
    bool in_function) {
  std::vector<BodyNode> nodes;
  for (const onnx::NodeProto& proto : protos) {
    const std::string place = absl::StrCat("node ", nodes.size(), " (", proto.op_type(), ")");
    ABSL_ASSIGN_OR_RETURN(nodes.emplace_back(), At(place, ImportNode(proto, read, in_function)));
  }
  return nodes;
}

absl::StatusOr<std::vector<NamedTensor>> ImportInitializers(const onnx::GraphProto& graph,
                                                            const TensorReader& read) {
  if (graph.sparse_initializer_size() > 0) return Unsupported("sparse tensors are not supported");
  std::vector<NamedTensor> constants;
  for (const onnx::TensorProto& proto : graph.initializer()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                          At(absl::StrCat("initializer '", proto.name(), "'"), read(proto)));
    constants.push_back({std::string(proto.name()), std::move(tensor)});
  }
  return constants;
}

absl::flat_hash_set<std::string> InitializerNames(const onnx::GraphProto& graph) {
  absl::flat_hash_set<std::string> names;
  for (const onnx::TensorProto& tensor : graph.initializer()) names.emplace(tensor.name());
  return names;
}

absl::StatusOr<NestedGraph> ImportNested(const onnx::GraphProto& proto, const TensorReader& read,
                                         bool in_function) {
  NestedGraph nested;
  ABSL_ASSIGN_OR_RETURN(nested.graph.constants, ImportInitializers(proto, read));
  // Before IR version 4, every initializer had to be listed as an input too.
  const absl::flat_hash_set<std::string> initialized = InitializerNames(proto);
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (initialized.contains(input.name())) continue;
    ABSL_ASSIGN_OR_RETURN(nested.graph.inputs.emplace_back(), ImportDeclaration(input));
  }
  ABSL_ASSIGN_OR_RETURN(nested.nodes, ImportNodes(proto.node(), read, in_function));
  for (const onnx::ValueInfoProto& output : proto.output()) {
    ABSL_ASSIGN_OR_RETURN(nested.graph.outputs.emplace_back(), ImportDeclaration(output));
  }
  return nested;
}

absl::StatusOr<Opsets> ImportOpsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& opset : imports) {
    // Exporters write 0 for their private domains.
    const int lowest = CanonicalDomain(opset.domain()) == kOnnxDomain ? 1 : 0;
    if (opset.version() < lowest || opset.version() > INT_MAX) {
      return Invalid("the opset of domain '", opset.domain(), "' is ", opset.version(),
                     "; expected a version from ", lowest);
    }
    // Of several versions of a domain, ONNX binds nodes to the highest.
    int& version = opsets[CanonicalDomain(opset.domain())];
    version = std::max(version, static_cast<int>(opset.version()));
  }
  return opsets;
}

absl::StatusOr<LocalFunction> ImportFunction(const onnx::FunctionProto& proto,
                                             const TensorReader& read) {
  LocalFunction function{.inputs = {proto.input().begin(), proto.input().end()},
                         .outputs = {proto.output().begin(), proto.output().end()}};
  ABSL_ASSIGN_OR_RETURN(function.opsets, ImportOpsets(proto.opset_import()));
  for (const AttributeProto& attribute : proto.attribute_proto()) {
    ABSL_RETURN_IF_ERROR(AddAttribute(attribute, read, function.defaults));
  }
  ABSL_ASSIGN_OR_RETURN(function.body, ImportNodes(proto.node(), read, /*in_function=*/true));
  return function;
}

absl::StatusOr<LocalFunctions> ImportFunctions(const onnx::ModelProto& model,
                                               const TensorReader& read) {
  LocalFunctions functions;
  for (const onnx::FunctionProto& proto : model.functions()) {
    const LocalFunctions::key_type key(CanonicalDomain(proto.domain()), proto.name(),
                                       proto.overload());
    if (!functions.emplace(key, ImportFunction(proto, read)).second) {
      return Invalid("function '", proto.name(), "' is defined twice");
    }
  }
  return functions;
}

absl::StatusOr<DeclaredInput> ImportInput(const onnx::ValueInfoProto& proto) {
  ABSL_ASSIGN_OR_RETURN(ValueInfo input, ImportDeclaration(proto));
  if (input.type.sequence || input.type.optional) {
    return Unsupported("input '", input.name, "' is ", ToString(input.type),
                       ", which only a test folder's data can give");
  }
  if (!input.type.dtype) return Invalid("input '", input.name, "': the element type is missing");
  return DeclaredInput{std::move(input.name), *input.type.dtype, std::move(input.type.dims)};
}

// The graph's inputs, less those in `except`.
absl::StatusOr<std::vector<DeclaredInput>> ImportDeclarations(
    const onnx::GraphProto& graph, const absl::flat_hash_set<std::string>& except) {
  std::vector<DeclaredInput> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (except.contains(input.name())) continue;
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), ImportInput(input));
  }
  return inputs;
}

bool Fits(const DeclaredInput& declared, const Tensor& tensor,
          std::map<std::string, int64_t>& symbols) {
  if (declared.dtype != tensor.dtype()) return false;
  if (!declared.dims) return true;
  if (declared.dims->size() != tensor.rank()) return false;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const DeclaredDim& dim = (*declared.dims)[axis];
    const int64_t length = tensor.dim(axis);
    if (dim.length.value_or(length) != length) return false;
    if (!dim.symbol.empty() && symbols.emplace(dim.symbol, length).first->second != length) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<ValueInfo> ImportDeclaration(const onnx::ValueInfoProto& proto) {
  ABSL_ASSIGN_OR_RETURN(ValueType type,
                        At(absl::StrCat("'", proto.name(), "'"), ImportValueType(proto.type())));
  return ValueInfo{std::string(proto.name()), std::move(type)};
}

DeclaredInput DeclaredInput::Exactly(std::string name, const TensorType& type) {
  std::vector<DeclaredDim> dims;
  for (const int64_t length : type.dims) dims.push_back({.length = length});
  return {std::move(name), type.dtype, std::move(dims)};
}

std::string ToString(const std::vector<DeclaredInput>& inputs) {
  if (inputs.empty()) return "none";
  return absl::StrJoin(inputs, ", ", [&](std::string* out, const DeclaredInput& input) {
    absl::StrAppend(out, input.name, " ",
                    ToString(ValueType{.dtype = input.dtype, .dims = input.dims}));
  });
}

std::map<std::string, std::vector<std::string>, std::less<>> SymbolsOf(
    const std::vector<DeclaredInput>& inputs) {
  std::map<std::string, std::vector<std::string>, std::less<>> all;
  for (const DeclaredInput& input : inputs) {
    if (!input.dims) continue;
    std::vector<std::string> symbols;
    for (const DeclaredDim& dim : *input.dims) {
      symbols.push_back(dim.length            ? ""
                        : !dim.symbol.empty() ? dim.symbol
                                              : absl::StrCat(input.name, "_", symbols.size()));
    }
    if (std::ranges::count(symbols, "") < symbols.size()) all[input.name] = std::move(symbols);
  }
  return all;
}

absl::Status CheckInputs(const std::vector<DeclaredInput>& declared,
                         const std::vector<NamedTensor>& given) {
  absl::flat_hash_map<std::string_view, const DeclaredInput*> by_name;
  for (const DeclaredInput& input : declared) by_name.emplace(input.name, &input);
  absl::flat_hash_set<std::string_view> seen;
  std::map<std::string, int64_t> symbols;
  for (const auto& [name, tensor] : given) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      return Invalid("there is no input '", name, "'; the inputs are: ", ToString(declared));
    }
    if (!seen.insert(name).second) return Invalid("input '", name, "' is given twice");
    if (!Fits(*found->second, tensor, symbols)) {
      return Invalid("input '", name, "' is given as ", ToString(tensor.type()),
                     "; the inputs are: ", ToString(declared));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<DeclaredInput>> DeclaredInputs(const onnx::ModelProto& model) {
  return ImportDeclarations(model.graph(), InitializerNames(model.graph()));
}

absl::StatusOr<Case> ImportGraph(const onnx::ModelProto& model, const TensorReader& read) {
  if (!model.has_graph()) return Invalid("the model has no graph");
  const onnx::GraphProto& graph = model.graph();
  Case c{.name = std::string(graph.name())};
  ABSL_ASSIGN_OR_RETURN(c.opsets, ImportOpsets(model.opset_import()));
  // Opsets came with IR version 3.
  if (c.opsets.empty() && model.has_ir_version() && model.ir_version() < 3) {
    c.opsets[kOnnxDomain] = 1;
  }
  ABSL_ASSIGN_OR_RETURN(c.constants, ImportInitializers(graph, read));
  ABSL_ASSIGN_OR_RETURN(std::vector<BodyNode> nodes,
                        ImportNodes(graph.node(), read, /*in_function=*/false));
  ABSL_ASSIGN_OR_RETURN(const LocalFunctions functions, ImportFunctions(model, read));
  std::vector<std::string> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) inputs.emplace_back(input.name());
  ABSL_RETURN_IF_ERROR(AppendInlined(std::move(nodes), functions, inputs, c));
  for (const onnx::ValueInfoProto& output : graph.output()) {
    ABSL_RETURN_IF_ERROR(ImportDeclaration(output).status());
    c.outputs.push_back({std::string(output.name())});
  }
  return c;
}

absl::StatusOr<Case> ImportOnnx(const onnx::ModelProto& model, std::vector<NamedTensor> inputs,
                                const TensorReader& read) {
  ABSL_ASSIGN_OR_RETURN(Case c, ImportGraph(model, read));
  const onnx::GraphProto& graph = model.graph();
  // Positions count the initialized inputs only if every input is given.
  absl::flat_hash_set<std::string> kept;
  if (inputs.size() != graph.input_size()) kept = InitializerNames(graph);
  for (const NamedTensor& input : inputs) kept.erase(input.name);
  ABSL_ASSIGN_OR_RETURN(const std::vector<DeclaredInput> declared, ImportDeclarations(graph, kept));
  if (inputs.size() > declared.size()) {
    return Invalid(inputs.size(), " inputs are given; the inputs are: ", ToString(declared));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name.empty()) inputs[i].name = declared[i].name;
  }
  ABSL_RETURN_IF_ERROR(CheckInputs(declared, inputs));

  absl::flat_hash_map<std::string_view, const Tensor*> given;
  for (const NamedTensor& input : inputs) given.emplace(input.name, &input.tensor);
  for (const DeclaredInput& input : declared) {
    if (!given.contains(input.name)) {
      return Invalid("input '", input.name, "' is not given; the inputs are: ", ToString(declared));
    }
    c.inputs.push_back({input.name, *given.at(input.name)});
  }
  std::erase_if(c.constants, [&](const NamedTensor& leaf) { return given.contains(leaf.name); });
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  return c;
}

absl::StatusOr<TensorType> ImportTensorType(const onnx::TensorProto& proto) {
  if (proto.has_segment()) return Unsupported("tensor segments are not supported");
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ImportType(proto.data_type()));
  TensorType type{dtype, {proto.dims().begin(), proto.dims().end()}};
  ABSL_RETURN_IF_ERROR(CheckDims(type.dims));
  return type;
}

int DataFieldCount(const onnx::TensorProto& proto) {
  return !proto.raw_data().empty() + !proto.float_data().empty() + !proto.double_data().empty() +
         !proto.int32_data().empty() + !proto.int64_data().empty() + !proto.uint64_data().empty();
}

absl::StatusOr<Tensor> ImportTensor(const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return Unsupported("external data is read only for a model file, from its own folder");
  }
  ABSL_ASSIGN_OR_RETURN(const TensorType type, ImportTensorType(proto));
  const DType dtype = type.dtype;
  const int fields = DataFieldCount(proto);
  if (fields > 1) return Invalid(fields, " fields hold data; expected one");
  if (!proto.raw_data().empty()) return FromPacked(type, proto.raw_data());
  if (fields == 1 && ElementCount(type.dims) == 0) {
    return Invalid("there are values for ", ToString(type), "; expected none");
  }
  switch (dtype) {
    case DType::kFloat32:
      return FromField(proto.float_data(), "float_data", type);
    case DType::kFloat64:
      return FromField(proto.double_data(), "double_data", type);
    case DType::kInt64:
      return FromField(proto.int64_data(), "int64_data", type);
    case DType::kUint32:
    case DType::kUint64:
      return FromField(proto.uint64_data(), "uint64_data", type);
    default:
      return FromField(proto.int32_data(), "int32_data", type);
  }
}

std::string CanonicalDomain(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? kOnnxDomain : domain);
}

}  // namespace opdiff
