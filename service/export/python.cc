#include "service/export/python.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/recipe.h"
#include "wire/messages.h"
#include "wire/onnx_import.h"

namespace opdiff::python {
namespace {

constexpr int64_t kMaxListedElements = 4096;
constexpr size_t kListColumns = 80;

// Python's keywords, and the parameters of onnx.helper.make_node.
constexpr std::string_view kTakenNames =
    " False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield op_type inputs outputs name doc_string domain overload ";

bool HoldsFloats(const Tensor& tensor) {
  return (kFloats | kNarrowFloats).contains(tensor.dtype());
}

std::string Element(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kBool) return tensor.Int(i) != 0 ? "True" : "False";
  std::string text = ElementToString(tensor, i);
  if (!HoldsFloats(tensor) || !std::isfinite(tensor.Float(i))) return text;
  // Python reads a float64, and rounding twice can miss the float32 that the digits stand for.
  double read = 0;
  if (!absl::SimpleAtod(text, &read) || FormatOf(tensor.dtype()).Round(read) != tensor.Float(i)) {
    text = absl::StrFormat("%.17g", tensor.Float(i));
  }
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string Float(float value) {
  return Element(Tensor::FromFloats(DType::kFloat32, {}, {value}), 0);
}

uint64_t Bits(const Tensor& tensor, int64_t i) {
  uint64_t bits = 0;
  const int size = SizeOf(tensor.dtype());
  std::memcpy(&bits, tensor.bytes().data() + i * size, size);
  return bits;
}

// Whether it holds a NaN with a sign or a payload, which Python has no literal for.
bool HasOddNan(const Tensor& tensor) {
  if (!HoldsFloats(tensor)) return false;
  const uint64_t plain = Bits(Tensor::FromFloats(tensor.dtype(), {}, {NAN}), 0);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnan(tensor.Float(i)) && Bits(tensor, i) != plain) return true;
  }
  return false;
}

bool IsUniform(const Tensor& tensor) {
  for (int64_t i = 1; i < tensor.size(); ++i) {
    if (Bits(tensor, i) != Bits(tensor, 0)) return false;
  }
  return tensor.size() > 0;
}

template <typename Items, typename Format>
std::string List(const Items& items, Format format) {
  const auto append = [&](std::string* out, const auto& item) {
    absl::StrAppend(out, format(item));
  };
  return absl::StrCat("[", absl::StrJoin(items, ", ", append), "]");
}

std::string WrappedList(const std::vector<std::string>& items, int indent) {
  std::vector<std::string> lines(1);
  for (const std::string& item : items) {
    if (lines.back().size() + item.size() > kListColumns) lines.emplace_back();
    absl::StrAppend(&lines.back(), lines.back().empty() ? "" : ", ", item);
  }
  if (lines.size() == 1) return absl::StrCat("[", lines[0], "]");
  const std::string margin = "\n" + std::string(indent, ' ');
  return absl::StrCat("[", margin, absl::StrJoin(lines, "," + margin), "]");
}

absl::StatusOr<std::string> TensorProto(const onnx::TensorProto& proto,
                                        const std::vector<NamedTensor>& leaves = {}) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, ImportTensor(proto));
  const auto same = std::ranges::find(leaves, tensor, &NamedTensor::tensor);
  if (same != leaves.end()) tensor = same->tensor;
  ABSL_ASSIGN_OR_RETURN(const std::string array, Array(tensor, 8));
  return absl::StrCat("numpy_helper.from_array(", array,
                      proto.has_name() ? ", " + String(proto.name()) : "", ")");
}

std::string Shape(const onnx::TypeProto::Tensor& type) {
  const auto length = [](const onnx::TensorShapeProto::Dimension& dim) -> std::string {
    if (dim.has_dim_param()) return String(dim.dim_param());
    return dim.has_dim_value() ? absl::StrCat(dim.dim_value()) : "None";
  };
  return type.has_shape() ? List(type.shape().dim(), length) : "None";
}

// The element type and the shape, as arguments.
std::string TensorTypeArguments(const onnx::TypeProto::Tensor& type) {
  return absl::StrCat("onnx.TensorProto.", onnx::TensorProto::DataType_Name(type.elem_type()), ", ",
                      Shape(type));
}

std::string Type(const onnx::TypeProto& type) {
  if (type.has_optional_type()) {
    return absl::StrCat("helper.make_optional_type_proto(", Type(type.optional_type().elem_type()),
                        ")");
  }
  if (type.has_sequence_type()) {
    return absl::StrCat("helper.make_sequence_type_proto(", Type(type.sequence_type().elem_type()),
                        ")");
  }
  return absl::StrCat("helper.make_tensor_type_proto(", TensorTypeArguments(type.tensor_type()),
                      ")");
}

std::string ValueInfo(const onnx::ValueInfoProto& value) {
  const std::string name = String(value.name());
  if (!value.has_type()) return absl::StrCat("helper.make_empty_tensor_value_info(", name, ")");
  if (!value.type().has_tensor_type()) {
    return absl::StrCat("helper.make_value_info(", name, ", ", Type(value.type()), ")");
  }
  return absl::StrCat("helper.make_tensor_value_info(", name, ", ",
                      TensorTypeArguments(value.type().tensor_type()), ")");
}

absl::StatusOr<std::string> Subgraph(const onnx::GraphProto& graph);

absl::StatusOr<std::string> AttributeValue(const onnx::AttributeProto& attribute) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      return absl::StrCat(attribute.i());
    case onnx::AttributeProto::FLOAT:
      return Float(attribute.f());
    case onnx::AttributeProto::STRING:
      return String(attribute.s());
    case onnx::AttributeProto::INTS:
      return List(attribute.ints(), std::identity());
    case onnx::AttributeProto::FLOATS:
      return List(attribute.floats(), Float);
    case onnx::AttributeProto::STRINGS:
      return List(attribute.strings(), String);
    case onnx::AttributeProto::GRAPH:
      return Subgraph(attribute.g());
    case onnx::AttributeProto::TYPE_PROTO:
      return Type(attribute.tp());
    default:
      return TensorProto(attribute.t());
  }
}

bool CanBeKeyword(const std::string& name) {
  return !name.empty() && absl::ascii_isalpha(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }) &&
         kTakenNames.find(" " + name + " ") == std::string_view::npos;
}

// Appends to `later` the statements for attributes that make_node cannot be given: it takes names
// as keywords, and types from values, which an empty list does not have.
absl::StatusOr<std::string> NodeCall(const onnx::NodeProto& node, int index, std::string& later) {
  std::string call = absl::StrCat("helper.make_node(", String(node.op_type()), ", ",
                                  List(node.input(), String), ", ", List(node.output(), String));
  if (node.has_domain()) absl::StrAppend(&call, ", domain=", String(node.domain()));
  bool keywords = true;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    ABSL_ASSIGN_OR_RETURN(const std::string value, AttributeValue(attribute));
    keywords = keywords && CanBeKeyword(attribute.name()) && value != "[]";
    if (keywords) {
      absl::StrAppend(&call, ", ", attribute.name(), "=", value);
      continue;
    }
    absl::StrAppendFormat(&later,
                          "nodes[%d].attribute.append(helper.make_attribute(%s, %s, "
                          "attr_type=onnx.AttributeProto.%s))\n",
                          index, String(attribute.name()), value,
                          onnx::AttributeProto::AttributeType_Name(attribute.type()));
  }
  return call + ")";
}

std::string Indented(std::string_view lines) {
  return absl::StrReplaceAll(lines, {{"\n", "\n    "}});
}

// A list with a node on each line, indented further than the expression that holds it.
absl::StatusOr<std::string> NestedNodes(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
  std::string lines;
  std::string later;
  for (const onnx::NodeProto& node : nodes) {
    ABSL_ASSIGN_OR_RETURN(const std::string call, NodeCall(node, 0, later));
    absl::StrAppend(&lines, "\n", call, ",");
  }
  if (!later.empty()) return TooLarge("a nested node takes more than one expression");
  return absl::StrCat("[", Indented(lines), "\n]");
}

absl::StatusOr<std::string> Subgraph(const onnx::GraphProto& graph) {
  ABSL_ASSIGN_OR_RETURN(const std::string nodes, NestedNodes(graph.node()));
  std::vector<std::string> constants;
  for (const onnx::TensorProto& constant : graph.initializer()) {
    ABSL_ASSIGN_OR_RETURN(constants.emplace_back(), TensorProto(constant));
  }
  return absl::StrCat("helper.make_graph(", nodes, ", ", String(graph.name()), ",\n    ",
                      List(graph.input(), ValueInfo), ",\n    ", List(graph.output(), ValueInfo),
                      ",\n    ", List(constants, std::identity()), ")");
}

std::string Opset(const onnx::OperatorSetIdProto& id) {
  return absl::StrCat("helper.make_opsetid(", String(id.domain()), ", ", id.version(), ")");
}

// The statements that add what only some models have.
absl::StatusOr<std::string> FunctionsAndDeclarations(const onnx::ModelProto& model) {
  std::string text;
  for (const onnx::FunctionProto& function : model.functions()) {
    ABSL_ASSIGN_OR_RETURN(const std::string nodes, NestedNodes(function.node()));
    absl::StrAppend(&text, "model.functions.append(helper.make_function(",
                    String(function.domain()), ", ", String(function.name()), ", ",
                    List(function.input(), String), ", ", List(function.output(), String), ", ",
                    nodes, ", ", List(function.opset_import(), Opset), "))\n");
  }
  for (const onnx::ValueInfoProto& value : model.graph().value_info()) {
    absl::StrAppend(&text, "model.graph.value_info.append(", ValueInfo(value), ")\n");
  }
  return text;
}

std::string Assignment(std::string_view name, const std::vector<std::string>& items) {
  if (items.size() < 2) return absl::StrCat(name, " = [", absl::StrJoin(items, ""), "]\n");
  return absl::StrCat(name, " = [\n    ", absl::StrJoin(items, ",\n    "), ",\n]\n");
}

}  // namespace

std::string String(std::string_view text) {
  // Python reads every escape that these write as C does.
  return ToUtf8(text) == text ? absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"")
                              : absl::StrCat("b\"", absl::CEscape(text), "\"");
}

absl::StatusOr<std::string> Array(const Tensor& tensor, int indent) {
  const bool uniform = IsUniform(tensor);
  if (const Recipe* recipe = tensor.recipe(); recipe != nullptr && !uniform) {
    ABSL_ASSIGN_OR_RETURN(const std::string values, Array(recipe->values, indent));
    return absl::StrCat("recipe(", List(tensor.dims(), std::identity()), ", ", values,
                        ", seed=", recipe->seed, ", spacing=", recipe->spacing, ")");
  }
  const int64_t listed = uniform ? 1 : tensor.size();
  if (listed > kMaxListedElements) return TooLarge(listed, " elements to list");
  const bool as_bits = HasOddNan(tensor);
  std::vector<std::string> items;
  for (int64_t i = 0; i < listed; ++i) {
    items.push_back(as_bits ? absl::StrFormat("0x%x", Bits(tensor, i)) : Element(tensor, i));
  }
  return absl::StrCat(as_bits ? "from_bits" : "tensor", "(\"", Name(tensor.dtype()), "\", ",
                      List(tensor.dims(), std::identity()), ", ",
                      uniform ? items[0] : WrappedList(items, indent), ")");
}

absl::StatusOr<std::string> Model(const onnx::ModelProto& model,
                                  const std::vector<NamedTensor>& leaves) {
  const onnx::GraphProto& graph = model.graph();
  std::vector<std::string> nodes;
  std::string later;
  for (int i = 0; i < graph.node_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const std::string call, NodeCall(graph.node(i), i, later));
    nodes.push_back(Indented(call));
  }
  std::vector<std::string> constants;
  for (const onnx::TensorProto& constant : graph.initializer()) {
    ABSL_ASSIGN_OR_RETURN(constants.emplace_back(), TensorProto(constant, leaves));
  }
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const onnx::ValueInfoProto& input : graph.input()) inputs.push_back(ValueInfo(input));
  for (const onnx::ValueInfoProto& output : graph.output()) outputs.push_back(ValueInfo(output));
  ABSL_ASSIGN_OR_RETURN(const std::string additions, FunctionsAndDeclarations(model));
  return absl::StrCat(
      Assignment("nodes", nodes), later, Assignment("constants", constants),
      Assignment("graph_inputs", inputs), Assignment("graph_outputs", outputs),
      absl::StrFormat("model = helper.make_model(\n"
                      "    helper.make_graph(nodes, %s, graph_inputs, graph_outputs, constants),\n"
                      "    opset_imports=%s,\n"
                      "    ir_version=%d, producer_name=%s, producer_version=%s,\n"
                      ")\n",
                      String(graph.name()), List(model.opset_import(), Opset), model.ir_version(),
                      String(model.producer_name()), String(model.producer_version())),
      additions);
}

}  // namespace opdiff::python
