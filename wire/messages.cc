#include "wire/messages.h"

#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "core/limits.h"
#include "core/narrow.h"
#include "core/recipe.h"
#include "utf8_validity.h"

namespace opdiff {
namespace {

template <typename T, typename Field>
std::vector<T> ToVector(const Field& field) {
  return {field.begin(), field.end()};
}

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

void Fill(const std::vector<Node>& nodes, Repeated<v1::Node>& messages);
absl::StatusOr<std::vector<Node>> ReadNodes(const Repeated<v1::Node>& messages);

void Fill(const ValueType& type, v1::ValueType& message) {
  message.set_optional(type.optional);
  message.set_sequence(type.sequence);
  if (type.dtype) message.set_dtype(static_cast<v1::DType>(*type.dtype));
  message.set_ranked(type.dims.has_value());
  for (const DeclaredDim& dim : type.dims.value_or(std::vector<DeclaredDim>())) {
    v1::ValueType::Dim& added = *message.add_dims();
    if (dim.length) added.set_length(*dim.length);
    added.set_symbol(ToUtf8(dim.symbol));
  }
}

void Fill(const std::vector<ValueInfo>& values, Repeated<v1::Graph::Declaration>& messages) {
  for (const ValueInfo& value : values) {
    v1::Graph::Declaration& added = *messages.Add();
    added.set_name(ToUtf8(value.name));
    Fill(value.type, *added.mutable_type());
  }
}

void Fill(const Graph& graph, v1::Graph& message) {
  Fill(graph.inputs, *message.mutable_inputs());
  for (const auto& [name, tensor] : graph.constants)
    *message.add_constants() = ToProto(tensor, name);
  Fill(graph.nodes, *message.mutable_nodes());
  Fill(graph.outputs, *message.mutable_outputs());
}

void Fill(const Attribute& attribute, v1::Attribute& message) {
  const auto assign = [](auto* list, const auto& values) {
    list->mutable_values()->Assign(values.begin(), values.end());
  };
  std::visit(
      absl::Overload{
          [&](int64_t value) { message.set_int_value(value); },
          [&](float value) { message.set_float_value(value); },
          [&](const std::string& value) { message.set_string_value(value); },
          [&](const std::vector<int64_t>& list) { assign(message.mutable_ints(), list); },
          [&](const std::vector<float>& list) { assign(message.mutable_floats(), list); },
          [&](const std::vector<std::string>& list) { assign(message.mutable_strings(), list); },
          [&](const Tensor& tensor) { *message.mutable_tensor() = ToProto(tensor); },
          [&](const Body& body) { Fill(*body, *message.mutable_graph()); },
          [&](const ValueType& type) { Fill(type, *message.mutable_type()); }},
      attribute);
}

void Fill(const std::vector<Node>& nodes, Repeated<v1::Node>& messages) {
  for (const Node& node : nodes) {
    v1::Node& added = *messages.Add();
    added.set_domain(ToUtf8(node.domain));
    added.set_op(ToUtf8(node.op));
    added.set_name(ToUtf8(node.name));
    for (const std::string& name : node.inputs) added.add_inputs(ToUtf8(name));
    for (const std::string& name : node.outputs) added.add_outputs(ToUtf8(name));
    for (const auto& [name, value] : node.attributes) {
      v1::Attribute& attribute = *added.add_attributes();
      attribute.set_name(ToUtf8(name));
      Fill(value, attribute);
    }
  }
}

absl::StatusOr<std::vector<NamedTensor>> ReadLeaves(const Repeated<v1::Tensor>& messages) {
  std::vector<NamedTensor> leaves;
  for (const v1::Tensor& message : messages) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(message.name(), opdiff::FromProto(message)));
    leaves.push_back({message.name(), std::move(tensor)});
  }
  return leaves;
}

void FillLeaves(const std::vector<NamedTensor>& leaves, Repeated<v1::Tensor>& messages) {
  for (const auto& [name, tensor] : leaves) {
    const Recipe* recipe = tensor.recipe();
    v1::Tensor& message = *messages.Add() = ToProto(recipe ? recipe->values : tensor, name);
    if (recipe == nullptr) continue;
    message.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
    v1::Recipe& written = *message.mutable_recipe();
    written.mutable_values()->swap(*message.mutable_data());
    written.set_count(static_cast<int32_t>(recipe->values.size()));
    written.set_seed(recipe->seed);
    written.set_spacing(recipe->spacing);
  }
}

absl::StatusOr<DType> ReadDType(const v1::Tensor& message) {
  const std::optional<DType> dtype = DTypeFromOnnx(message.dtype());
  if (!dtype) return Invalid("dtype ", message.dtype(), " is none of ", ToString(kEveryType));
  return *dtype;
}

// Reads the inputs, constants and feeds of one case, whose recipes share a limit.
class LeafReader {
 public:
  absl::StatusOr<std::vector<NamedTensor>> Read(const Repeated<v1::Tensor>& messages) {
    std::vector<NamedTensor> leaves;
    for (const v1::Tensor& message : messages) {
      ABSL_ASSIGN_OR_RETURN(
          Tensor tensor,
          At(message.name(), message.has_recipe() ? Follow(message) : opdiff::FromProto(message)));
      leaves.push_back({message.name(), std::move(tensor)});
    }
    return leaves;
  }

 private:
  absl::StatusOr<Tensor> Follow(const v1::Tensor& message) {
    if (!message.data().empty()) return Invalid("it has both data and a recipe");
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(message));
    const v1::Recipe& written = message.recipe();
    Recipe recipe{.seed = written.seed(), .spacing = written.spacing()};
    ABSL_ASSIGN_OR_RETURN(recipe.values, FromPacked({dtype, {written.count()}}, written.values()));
    ABSL_RETURN_IF_ERROR(CheckRecipe(recipe));
    Dims dims = ToVector<int64_t>(message.dims());
    ABSL_RETURN_IF_ERROR(CheckDims(dims));
    elements_ += ElementCount(dims);
    if (elements_ > kMaxCaseElements) {
      return TooLarge("the case's recipes are past the limit of ", kMaxCaseElements, " elements");
    }
    return Tensor::FromRecipe(std::move(dims), std::move(recipe));
  }

  int64_t elements_ = 0;
};

void Fill(const Session& session, v1::Session& message) {
  for (const auto& [input, symbols] : session.symbols) {
    v1::Session::Symbols& added = *message.add_symbols();
    added.set_input(ToUtf8(input));
    for (const std::string& symbol : symbols) added.add_symbols(ToUtf8(symbol));
  }
  for (const Feed& feed : session.earlier_feeds) {
    FillLeaves(feed, *message.add_earlier_feeds()->mutable_inputs());
  }
  message.set_threads(session.threads);
  message.set_reuse_memory(session.reuse_memory);
}

absl::StatusOr<Session> ReadSession(const v1::Session& message, LeafReader& leaves) {
  if (message.threads() < 0 || message.threads() > kMaxThreads) {
    return Invalid(message.threads(), " threads; expected 1 to ", kMaxThreads);
  }
  if (message.earlier_feeds_size() > kMaxEarlierFeeds) {
    return TooLarge(message.earlier_feeds_size(), " feeds are past the limit of ",
                    kMaxEarlierFeeds);
  }
  Session session{.threads = std::max(message.threads(), 1),
                  .reuse_memory = message.reuse_memory()};
  for (const v1::Session::Symbols& one : message.symbols()) {
    session.symbols[one.input()] = ToVector<std::string>(one.symbols());
  }
  for (const v1::Feed& feed : message.earlier_feeds()) {
    ABSL_ASSIGN_OR_RETURN(session.earlier_feeds.emplace_back(), leaves.Read(feed.inputs()));
  }
  return session;
}

ValueType ReadType(const v1::ValueType& message) {
  ValueType type{message.optional(), message.sequence(), DTypeFromOnnx(message.dtype())};
  if (!message.ranked()) return type;
  type.dims.emplace();
  for (const v1::ValueType::Dim& dim : message.dims()) {
    type.dims->push_back(
        {dim.has_length() ? std::optional(dim.length()) : std::nullopt, dim.symbol()});
  }
  return type;
}

absl::StatusOr<Attribute> ReadBody(const v1::Graph& message) {
  Graph graph;
  for (const auto& input : message.inputs())
    graph.inputs.push_back({input.name(), ReadType(input.type())});
  ABSL_ASSIGN_OR_RETURN(graph.constants, At("constants", ReadLeaves(message.constants())));
  ABSL_ASSIGN_OR_RETURN(graph.nodes, ReadNodes(message.nodes()));
  for (const auto& output : message.outputs())
    graph.outputs.push_back({output.name(), ReadType(output.type())});
  return Attribute(Body(std::move(graph)));
}

absl::StatusOr<Attribute> FromProto(const v1::Attribute& message) {
  switch (message.value_case()) {
    case v1::Attribute::kIntValue:
      return Attribute(message.int_value());
    case v1::Attribute::kFloatValue:
      return Attribute(message.float_value());
    case v1::Attribute::kStringValue:
      return Attribute(message.string_value());
    case v1::Attribute::kInts:
      return Attribute(ToVector<int64_t>(message.ints().values()));
    case v1::Attribute::kFloats:
      return Attribute(ToVector<float>(message.floats().values()));
    case v1::Attribute::kStrings:
      return Attribute(ToVector<std::string>(message.strings().values()));
    case v1::Attribute::kTensor:
      return opdiff::FromProto(message.tensor());
    case v1::Attribute::kGraph:
      return ReadBody(message.graph());
    case v1::Attribute::kType:
      return Attribute(ReadType(message.type()));
    default:
      return Invalid("it has no value");
  }
}

absl::StatusOr<std::vector<Node>> ReadNodes(const Repeated<v1::Node>& messages) {
  std::vector<Node> nodes;
  for (const v1::Node& node : messages) {
    nodes.push_back({node.domain(),
                     node.op(),
                     ToVector<std::string>(node.inputs()),
                     ToVector<std::string>(node.outputs()),
                     {},
                     node.name()});
    for (const v1::Attribute& attribute : node.attributes()) {
      absl::StatusOr<Attribute> value = FromProto(attribute);
      if (!value.ok()) {
        return At(NodePlace(nodes.back(), nodes.size() - 1), At(attribute.name(), value.status()));
      }
      nodes.back().attributes[attribute.name()] = *std::move(value);
    }
  }
  return nodes;
}

}  // namespace

std::string ToUtf8(std::string_view text) {
  return utf8_range::IsStructurallyValid(text) ? std::string(text) : absl::CHexEscape(text);
}

v1::Tensor ToProto(const Tensor& tensor, std::string_view name) {
  v1::Tensor message;
  message.set_name(ToUtf8(name));
  message.set_dtype(static_cast<v1::DType>(tensor.dtype()));
  message.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
  message.set_data(Packed(tensor));
  return message;
}

absl::StatusOr<Tensor> FromProto(const v1::Tensor& message) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(message));
  return FromPacked({dtype, ToVector<int64_t>(message.dims())}, message.data());
}

v1::Feed ToProto(const Feed& feed) {
  v1::Feed message;
  for (const auto& [name, tensor] : feed) *message.add_inputs() = ToProto(tensor, name);
  return message;
}

absl::StatusOr<Feed> FromProto(const v1::Feed& message) { return ReadLeaves(message.inputs()); }

v1::Case ToProto(const Case& c) {
  v1::Case message;
  message.set_name(ToUtf8(c.name));
  for (const auto& [domain, version] : c.opsets) {
    v1::Case::Opset& opset = *message.add_opsets();
    opset.set_domain(ToUtf8(domain));
    opset.set_version(version);
  }
  FillLeaves(c.inputs, *message.mutable_inputs());
  FillLeaves(c.constants, *message.mutable_constants());
  if (c.session != Session()) Fill(c.session, *message.mutable_session());
  Fill(c.nodes, *message.mutable_nodes());
  for (const Output& output : c.outputs) {
    v1::Case::Output& added = *message.add_outputs();
    added.set_name(ToUtf8(output.name));
    if (output.recorded) *added.mutable_recorded() = ToProto(*output.recorded);
  }
  message.set_recorded_absolute_tolerance(c.recorded_tolerance.absolute);
  message.set_recorded_relative_tolerance(c.recorded_tolerance.relative);
  for (const std::string& note : c.notes) message.add_notes(ToUtf8(note));
  return message;
}

absl::StatusOr<Case> FromProto(const v1::Case& message) {
  Case c{.name = message.name(),
         .recorded_tolerance = {message.recorded_absolute_tolerance(),
                                message.recorded_relative_tolerance()},
         .notes = ToVector<std::string>(message.notes())};
  for (const v1::Case::Opset& opset : message.opsets()) c.opsets[opset.domain()] = opset.version();
  LeafReader leaves;
  ABSL_ASSIGN_OR_RETURN(c.inputs, At("inputs", leaves.Read(message.inputs())));
  ABSL_ASSIGN_OR_RETURN(c.constants, At("constants", leaves.Read(message.constants())));
  ABSL_ASSIGN_OR_RETURN(c.session, At("session", ReadSession(message.session(), leaves)));
  ABSL_ASSIGN_OR_RETURN(c.nodes, ReadNodes(message.nodes()));
  for (const v1::Case::Output& output : message.outputs()) {
    c.outputs.push_back({output.name()});
    if (!output.has_recorded()) continue;
    ABSL_ASSIGN_OR_RETURN(c.outputs.back().recorded,
                          At(output.name(), FromProto(output.recorded())));
  }
  return c;
}

}  // namespace opdiff
