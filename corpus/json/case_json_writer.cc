#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "core/recipe.h"
#include "corpus/json/attribute.h"
#include "corpus/json/case_json.h"
#include "corpus/json/layout.h"
#include "corpus/json/tensor.h"
#include "utf8_validity.h"

namespace opdiff {
namespace {

using Items = std::vector<std::string>;

std::string Text(std::string_view text) {
  if (utf8_range::IsStructurallyValid(text) && !text.starts_with(kHexPrefix)) {
    return QuoteJson(text);
  }
  return QuoteJson(absl::StrCat(kHexPrefix, absl::BytesToHexString(text)));
}

std::string Member(std::string_view key, std::string_view value) {
  return absl::StrCat(Text(key), ": ", value);
}

template <typename T, typename Write>
std::string List(const std::vector<T>& values, Write write, bool fill = false) {
  Items items;
  for (const T& value : values) items.push_back(write(value));
  return Enclose("[]", items, fill);
}

std::string Ints(const std::vector<int64_t>& values) {
  return List(values, [](int64_t value) { return absl::StrCat(value); }, /*fill=*/true);
}

std::string Texts(const Items& values) { return List(values, Text, /*fill=*/true); }

template <typename T>
std::string Number(T value) {
  Tensor scalar(sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64, {});
  scalar.MutableElements<T>()[0] = value;
  return ElementJson(scalar, 0, /*nan_bits=*/true);
}

std::string Elements(const Tensor& tensor) {
  Items data;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    data.push_back(ElementJson(tensor, i, /*nan_bits=*/true));
  }
  return Enclose("[]", data, /*fill=*/true);
}

std::string WriteRecipe(const Recipe& recipe) {
  // As a number, the seed would lose its low bits in JavaScript and in jq.
  return Enclose("{}", {Member("values", Elements(recipe.values)),
                        Member("seed", Text(absl::StrCat(recipe.seed))),
                        Member("spacing", absl::StrCat(recipe.spacing))});
}

std::string WriteTensor(const Tensor& tensor, Items members = {}, const Recipe* recipe = nullptr) {
  members.push_back(Member("dtype", Text(Name(tensor.dtype()))));
  members.push_back(Member("dims", Ints(tensor.dims())));
  members.push_back(recipe != nullptr ? Member("recipe", WriteRecipe(*recipe))
                                      : Member("data", Elements(tensor)));
  return Enclose("{}", members);
}

// An input, a constant or a feed's tensor of the case itself, and not of a body.
std::string WriteCaseLeaf(const NamedTensor& leaf) {
  return WriteTensor(leaf.tensor, {Member("name", Text(leaf.name))}, leaf.tensor.recipe());
}

std::string WriteFeed(const Feed& feed) {
  return Enclose("{}", {Member("inputs", List(feed, WriteCaseLeaf))});
}

std::string WriteSession(const Session& session) {
  Items members;
  if (session.threads > 1) members.push_back(Member("threads", absl::StrCat(session.threads)));
  if (session.reuse_memory) members.push_back(Member("reuse_memory", "true"));
  Items symbols;
  for (const auto& [input, axes] : session.symbols) symbols.push_back(Member(input, Texts(axes)));
  if (!symbols.empty()) members.push_back(Member("symbols", Enclose("{}", symbols)));
  if (!session.earlier_feeds.empty()) {
    members.push_back(Member("earlier_feeds", List(session.earlier_feeds, WriteFeed)));
  }
  return Enclose("{}", members);
}

std::string WriteLeaf(const NamedTensor& leaf) {
  return WriteTensor(leaf.tensor, {Member("name", Text(leaf.name))});
}

std::string WriteOutput(const Output& output) {
  const Items name = {Member("name", Text(output.name))};
  return output.recorded ? WriteTensor(*output.recorded, name) : Enclose("{}", name);
}

std::string WriteType(const ValueType& type, Items members = {}) {
  if (type.optional) members.push_back(Member("optional", "true"));
  if (type.sequence) members.push_back(Member("sequence", "true"));
  if (type.dtype) members.push_back(Member("dtype", Text(Name(*type.dtype))));
  const auto write_dim = [](const DeclaredDim& dim) {
    return dim.length ? absl::StrCat(*dim.length) : Text(dim.symbol);
  };
  if (type.dims) members.push_back(Member("dims", List(*type.dims, write_dim, /*fill=*/true)));
  return Enclose("{}", members);
}

std::string WriteDeclaration(const ValueInfo& value) {
  return WriteType(value.type, {Member("name", Text(value.name))});
}

std::string WriteNode(const Node& node);

std::string WriteGraph(const Graph& graph) {
  Items members = {Member("inputs", List(graph.inputs, WriteDeclaration))};
  if (!graph.constants.empty())
    members.push_back(Member("constants", List(graph.constants, WriteLeaf)));
  members.push_back(Member("nodes", List(graph.nodes, WriteNode)));
  members.push_back(Member("outputs", List(graph.outputs, WriteDeclaration)));
  return Enclose("{}", members);
}

std::string WriteAttribute(const Attribute& attribute) {
  const std::string value = std::visit(
      absl::Overload{
          [](int64_t number) { return absl::StrCat(number); },
          [](float number) { return Number(number); },
          [](const std::string& text) { return Text(text); },
          [](const std::vector<int64_t>& list) { return Ints(list); },
          [](const std::vector<float>& list) { return List(list, Number<float>, /*fill=*/true); },
          [](const Items& list) { return Texts(list); },
          [](const Tensor& tensor) { return WriteTensor(tensor); },
          [](const Body& body) { return WriteGraph(*body); },
          [](const ValueType& type) { return WriteType(type); }},
      attribute);
  return Enclose("{}", {Member(Name(KindOf(attribute)), value)});
}

std::string WriteNode(const Node& node) {
  Items members = {Member("op", Text(node.op))};
  if (!node.domain.empty()) members.push_back(Member("domain", Text(node.domain)));
  if (!node.name.empty()) members.push_back(Member("name", Text(node.name)));
  members.push_back(Member("inputs", Texts(node.inputs)));
  members.push_back(Member("outputs", Texts(node.outputs)));
  Items attributes;
  for (const auto& [name, value] : node.attributes) {
    attributes.push_back(Member(name, WriteAttribute(value)));
  }
  if (!attributes.empty()) members.push_back(Member("attributes", Enclose("{}", attributes)));
  return Enclose("{}", members);
}

}  // namespace

std::string WriteCaseJson(const Case& c) {
  Items members = {Member("opdiff_case", absl::StrCat(kCaseJsonVersion))};
  if (!c.name.empty()) members.push_back(Member("name", Text(c.name)));
  if (!c.notes.empty()) members.push_back(Member("notes", Texts(c.notes)));
  Items opsets;
  for (const auto& [domain, version] : c.opsets) {
    opsets.push_back(Member(domain, absl::StrCat(version)));
  }
  members.push_back(Member("opsets", Enclose("{}", opsets)));
  members.push_back(Member("inputs", List(c.inputs, WriteCaseLeaf)));
  if (!c.constants.empty()) {
    members.push_back(Member("constants", List(c.constants, WriteCaseLeaf)));
  }
  members.push_back(Member("nodes", List(c.nodes, WriteNode)));
  members.push_back(Member("outputs", List(c.outputs, WriteOutput)));
  if (const Tolerance& tolerance = c.recorded_tolerance; tolerance != Tolerance{}) {
    members.push_back(Member("recorded_tolerance",
                             Enclose("{}", {Member("absolute", Number(tolerance.absolute)),
                                            Member("relative", Number(tolerance.relative))})));
  }
  if (c.session != Session()) members.push_back(Member("session", WriteSession(c.session)));
  return Enclose("{}", members) + "\n";
}

std::string TensorDataJson(const Tensor& tensor) {
  std::string text = "[";
  for (int64_t i = 0; i < tensor.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? "," : "", ElementJson(tensor, i, /*nan_bits=*/false));
  }
  return text + "]";
}

}  // namespace opdiff
