#include "wire/onnx_export.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/overload.h"
#include "core/narrow.h"
#include "core/version.h"
#include "ops/control/operators.h"
#include "ops/control/unroll.h"
#include "ops/lowering.h"
#include "ops/outline.h"
#include "wire/messages.h"
#include "wire/older_opset.h"

namespace opdiff {
namespace {

// The IR version that an opset was released with, but at least 4, the first in which an
// initializer need not be an input.
int IrVersion(int opset) {
  constexpr int kFirstOpsetOfIr5On[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + std::ranges::count_if(kFirstOpsetOfIr5On, [&](int first) { return first <= opset; });
}

onnx::TensorProto ExportWeights(const Tensor& tensor, const std::string& name,
                                const ExportOptions& options) {
  onnx::TensorProto proto;
  if (!name.empty()) proto.set_name(ToUtf8(name));
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
  if (!options.store_externally || !options.store_externally(tensor, proto)) {
    proto.set_raw_data(Packed(tensor));
  }
  return proto;
}

void ExportType(const ValueType& type, onnx::TypeProto& proto) {
  onnx::TypeProto* inner = &proto;
  if (type.optional) inner = inner->mutable_optional_type()->mutable_elem_type();
  if (type.sequence) inner = inner->mutable_sequence_type()->mutable_elem_type();
  onnx::TypeProto::Tensor& tensor = *inner->mutable_tensor_type();
  if (type.dtype) tensor.set_elem_type(static_cast<int>(*type.dtype));
  if (!type.dims) return;
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const DeclaredDim& declared : *type.dims) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (declared.length) dim.set_dim_value(*declared.length);
    if (!declared.symbol.empty()) dim.set_dim_param(ToUtf8(declared.symbol));
  }
}

void ExportDeclaration(const ValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(ToUtf8(value.name));
  if (value.type != ValueType()) ExportType(value.type, *proto.mutable_type());
}

// Writes nodes, and adds the functions that they call to a model that has its opsets.
class NodeWriter {
 public:
  NodeWriter(const ExportOptions& options, onnx::ModelProto& model)
      : options_(options), model_(model) {}

  void Write(const std::vector<Node>& nodes,
             google::protobuf::RepeatedPtrField<onnx::NodeProto>& protos) {
    // ONNX Runtime refuses a graph in which two nodes have one name, so only the first keeps it.
    absl::flat_hash_set<std::string_view> names;
    for (const Node& node : nodes) {
      onnx::NodeProto& added = *protos.Add();
      Write(node, added);
      if (!node.name.empty() && names.insert(node.name).second) added.set_name(ToUtf8(node.name));
    }
  }

 private:
  void Write(const Node& node, onnx::NodeProto& proto) {
    if (!node.domain.empty()) proto.set_domain(ToUtf8(node.domain));
    proto.set_op_type(ToUtf8(node.op));
    for (const std::string& name : node.inputs) proto.add_input(ToUtf8(name));
    for (const std::string& name : node.outputs) proto.add_output(ToUtf8(name));
    if (const std::vector<const Graph*> bodies = BodiesOf(node);
        node.domain == kLocalDomain && FindStructural(node) != nullptr && bodies.size() == 1) {
      proto.set_op_type(AddFunction(*bodies[0]));
      return;
    }
    for (const auto& [name, value] : node.attributes) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(ToUtf8(name));
      Write(value, attribute);
    }
  }

  // Returns its name.
  std::string AddFunction(const Graph& body) {
    onnx::FunctionProto function;
    function.set_domain(kLocalDomain);
    *function.mutable_opset_import() = model_.opset_import();
    for (const ValueInfo& input : body.inputs) function.add_input(ToUtf8(input.name));
    for (const ValueInfo& output : body.outputs) function.add_output(ToUtf8(output.name));
    for (const auto& [name, tensor] : body.constants) {
      Write(Node{.op = "Constant", .outputs = {name}, .attributes = {{"value", tensor}}},
            *function.add_node());
    }
    Write(body.nodes, *function.mutable_node());
    std::string name = absl::StrCat("Function", model_.functions_size());
    function.set_name(name);
    *model_.add_functions() = std::move(function);
    return name;
  }

  void Write(const Graph& graph, onnx::GraphProto& proto) {
    proto.set_name("body");
    for (const ValueInfo& input : graph.inputs) ExportDeclaration(input, *proto.add_input());
    for (const auto& [name, tensor] : graph.constants) {
      *proto.add_initializer() = ExportWeights(tensor, name, options_);
    }
    Write(graph.nodes, *proto.mutable_node());
    for (const ValueInfo& output : graph.outputs) ExportDeclaration(output, *proto.add_output());
  }

  void Write(const Attribute& attribute, onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    const auto assign = [](auto* list, const auto& values) {
      list->Assign(values.begin(), values.end());
    };
    std::visit(
        absl::Overload{
            [&](int64_t value) { proto.set_i(value); }, [&](float value) { proto.set_f(value); },
            [&](const std::string& value) { proto.set_s(value); },
            [&](const std::vector<int64_t>& list) { assign(proto.mutable_ints(), list); },
            [&](const std::vector<float>& list) { assign(proto.mutable_floats(), list); },
            [&](const std::vector<std::string>& list) { assign(proto.mutable_strings(), list); },
            [&](const Tensor& tensor) { *proto.mutable_t() = ExportWeights(tensor, "", options_); },
            [&](const Body& body) { Write(*body, *proto.mutable_g()); },
            [&](const ValueType& type) { ExportType(type, *proto.mutable_tp()); }},
        attribute);
    constexpr Proto::AttributeType kTypes[] = {Proto::INT,    Proto::FLOAT,  Proto::STRING,
                                               Proto::INTS,   Proto::FLOATS, Proto::STRINGS,
                                               Proto::TENSOR, Proto::GRAPH,  Proto::TYPE_PROTO};
    proto.set_type(kTypes[attribute.index()]);
  }

  const ExportOptions& options_;
  onnx::ModelProto& model_;
};

enum class Shape : uint8_t { kRankOnly, kFixed };

void SetType(const Tensor& tensor, Shape detail, onnx::ValueInfoProto& value) {
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(tensor.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t length : tensor.dims()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (detail == Shape::kFixed) dim.set_dim_value(length);
  }
}

void SetSymbols(const std::vector<std::string>& symbols, onnx::ValueInfoProto& value) {
  onnx::TensorShapeProto& shape = *value.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    if (!symbols[axis].empty()) shape.mutable_dim(axis)->set_dim_param(ToUtf8(symbols[axis]));
  }
}

Session SessionFor(const Case& c, const Case& lowered, const SessionAbilities& abilities) {
  Session session = c.session;
  // A lowering holds only for the shapes and parameters of one feed.
  if (session != Session() && lowered.nodes != c.nodes) {
    session.symbols.clear();
    std::erase_if(session.earlier_feeds, [&](const Feed& feed) { return feed != c.inputs; });
  }
  return FitSession(std::move(session), lowered.inputs, abilities);
}

void TypeOutputs(const Case& c, onnx::GraphProto& graph) {
  if (HasControlFlow(c)) {
    if (const absl::StatusOr<Unrolled> unrolled = Unroll(c); unrolled.ok())
      return TypeOutputs(unrolled->plain, graph);
  }
  Outliner values;
  if (CheckWiring(c).ok()) {
    values.DefineLeaves(c);
    for (const Node& node : c.nodes) values.Run(node, c.opsets.at(node.domain)).IgnoreError();
  }
  for (size_t i = 0; i < c.outputs.size(); ++i) {
    const Bounded* value = values.Find(c.outputs[i].name);
    const std::optional<Tensor> like = value != nullptr ? value->nominal() : c.outputs[i].recorded;
    if (like) SetType(*like, Shape::kRankOnly, *graph.mutable_output(i));
  }
}

// A reader cannot infer the type of an output whose type variable no input has, such as `qk` of
// MultiHeadAttention. Standard operators have attributes for such types.
void DeclareFreeTypes(const Case& c, onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const Node& node : c.nodes) {
    const Operator* op = node.domain.empty() ? nullptr : FindOperator(node.domain, node.op);
    if (op == nullptr || op->schemas.empty()) continue;
    const Schema& schema = op->schemas.back();
    for (size_t i = 0; i < std::min(node.outputs.size(), schema.outputs.size()); ++i) {
      const std::string& variable = schema.outputs[i].variable;
      if (variable.empty() || node.outputs[i].empty()) continue;
      if (std::ranges::count(schema.inputs, variable, &Formal::variable) > 0) continue;
      names.push_back(node.outputs[i]);
    }
  }
  if (names.empty()) return;
  const absl::StatusOr<Outline> outline = OutlineOf(c);
  for (const std::string& name : names) {
    if (!outline.ok() || !outline->types.contains(name)) continue;
    auto& outputs = *graph.mutable_output();
    const auto output = std::ranges::find(outputs, ToUtf8(name), &onnx::ValueInfoProto::name);
    onnx::ValueInfoProto& value = output != outputs.end() ? *output : *graph.add_value_info();
    value.set_name(ToUtf8(name));
    value.mutable_type()->mutable_tensor_type()->set_elem_type(
        static_cast<int>(outline->types.at(name).dtype));
  }
}

// A function has no initializers, and Constant has not always had every type.
absl::Status CheckFunctionConstants(const Case& c, int opset) {
  for (const Node* node : WithNestedNodes(c.nodes)) {
    if (node->domain != kLocalDomain) continue;
    for (const Graph* body : BodiesOf(*node)) {
      for (const auto& [name, tensor] : body->constants) {
        const absl::StatusOr<const Schema*> constant =
            FindOperator(kOnnxDomain, "Constant")->SchemaAt(opset);
        if (constant.ok() && (*constant)->outputs[0].types.contains(tensor.dtype())) continue;
        return Unsupported("a function cannot hold a constant of ", Name(tensor.dtype()),
                           " at opset ", opset);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Case> LowerFor(const Case& c, const ExportOptions& options) {
  absl::StatusOr<Case> lowered = Lower(c, [&](const Node& node, DType dtype) {
    const auto entry = options.native.find({node.domain, node.op});
    return entry != options.native.end() && entry->second.contains(dtype);
  });
  if (lowered.ok()) return lowered;
  // Only a valid case can be lowered, but a reader that knows its operators can still try it.
  const auto known = [&](const Node* node) {
    return node->domain.empty() || node->domain == kLocalDomain ||
           options.native.contains({node->domain, node->op});
  };
  if (std::ranges::all_of(WithNestedNodes(c.nodes), known)) return c;
  return Unsupported("it cannot be written as standard ONNX: ", lowered.status().message());
}

}  // namespace

onnx::TensorProto ExportTensor(const Tensor& tensor, const std::string& name) {
  return ExportWeights(tensor, name, {});
}

absl::StatusOr<onnx::ModelProto> ExportOnnx(const Case& c, const ExportOptions& options,
                                            Session* session) {
  ABSL_ASSIGN_OR_RETURN(Case lowered, LowerFor(c, options));
  Session fitted = SessionFor(c, lowered, options.sessions);
  int opset = 0;
  if (const auto entry = lowered.opsets.find(kOnnxDomain); entry != lowered.opsets.end()) {
    if (entry->second > options.newest_opset) {
      ABSL_RETURN_IF_ERROR(CheckSameAtOpset(lowered, options.newest_opset));
      entry->second = options.newest_opset;
    }
    opset = entry->second;
  }
  ABSL_RETURN_IF_ERROR(CheckFunctionConstants(lowered, opset));

  onnx::ModelProto model;
  model.set_ir_version(std::min(IrVersion(opset), options.newest_ir_version));
  model.set_producer_name("opdiff");
  model.set_producer_version(kVersion);
  for (const auto& [domain, version] : lowered.opsets) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(ToUtf8(domain));
    import.set_version(version);
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(c.name.empty() ? "case" : ToUtf8(c.name));
  for (const auto& [name, tensor] : lowered.inputs) {
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(ToUtf8(name));
    SetType(tensor, Shape::kFixed, input);
    if (const auto open = fitted.symbols.find(name); open != fitted.symbols.end()) {
      SetSymbols(open->second, input);
    }
  }
  for (const auto& [name, tensor] : lowered.constants) {
    *graph.add_initializer() = ExportWeights(tensor, name, options);
  }
  NodeWriter(options, model).Write(lowered.nodes, *graph.mutable_node());
  // Functions came with IR version 8.
  if (model.functions_size() > 0) model.set_ir_version(std::max<int64_t>(model.ir_version(), 8));
  for (const Output& output : c.outputs) graph.add_output()->set_name(ToUtf8(output.name));
  if (options.typed_outputs) TypeOutputs(c, graph);
  DeclareFreeTypes(lowered, graph);
  if (session != nullptr) *session = std::move(fitted);
  return model;
}

}  // namespace opdiff
