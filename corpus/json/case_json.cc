#include "corpus/json/case_json.h"

#include <climits>
#include <cmath>
#include <type_traits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/limits.h"
#include "core/recipe.h"
#include "corpus/dialects.h"
#include "corpus/file.h"
#include "corpus/json/attribute.h"
#include "corpus/json/layout.h"
#include "corpus/json/tensor.h"
#include "utf8_validity.h"

namespace opdiff {
namespace {

using Items = std::vector<std::string>;

// JSON holds only UTF-8. Any other string is written as this prefix and its bytes in hexadecimal.
constexpr std::string_view kHexPrefix = "bytes:";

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

absl::Status CheckKeys(const Json& object, absl::Span<const std::string_view> known) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> keys, object.Keys());
  for (const std::string_view key : keys) {
    if (!absl::c_linear_search(known, key)) {
      return Invalid("unknown key '", key, "'; expected ", absl::StrJoin(known, ", "));
    }
  }
  return absl::OkStatus();
}

// The inverse of Text.
std::string Decode(std::string_view text) {
  std::string_view hex = text;
  std::string bytes;
  if (absl::ConsumePrefix(&hex, kHexPrefix) && absl::HexStringToBytes(hex, &bytes)) return bytes;
  return std::string(text);
}

absl::StatusOr<std::string> ReadText(const Json& json, std::optional<std::string> fallback = {}) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, json.String(std::move(fallback)));
  return Decode(text);
}

absl::StatusOr<Items> ReadTexts(const Json& json) {
  ABSL_ASSIGN_OR_RETURN(Items texts, json.Strings());
  for (std::string& text : texts) text = Decode(text);
  return texts;
}

absl::StatusOr<DType> ReadDType(const Json& json) {
  if (const std::optional<DType> dtype = ParseDType(json.String().value_or(""))) return *dtype;
  return json.Expected(absl::StrCat("one of ", ToString(kEveryType)));
}

absl::StatusOr<Tensor> ReadTensor(const Json& json) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(json["dtype"]));
  if (!json["dims"].present()) return json["dims"].Expected("a list");
  ABSL_ASSIGN_OR_RETURN(Dims dims, json["dims"].Ints());
  return ReadElements(json["data"], {dtype, std::move(dims)});
}

absl::StatusOr<Output> ReadOutput(const Json& json) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"name", "dtype", "dims", "data"}));
  Output output;
  ABSL_ASSIGN_OR_RETURN(output.name, ReadText(json["name"]));
  if (json.Has("dtype") || json.Has("dims") || json.Has("data")) {
    ABSL_ASSIGN_OR_RETURN(output.recorded, ReadTensor(json));
  }
  return output;
}

absl::StatusOr<NamedTensor> ReadLeaf(const Json& json) {
  ABSL_ASSIGN_OR_RETURN(Output leaf, ReadOutput(json));
  if (!leaf.recorded) return Invalid("'dtype', 'dims' and 'data' are missing");
  return NamedTensor{std::move(leaf.name), *std::move(leaf.recorded)};
}

template <typename Read, typename T = std::invoke_result_t<Read, const Json&>::value_type>
absl::StatusOr<std::vector<T>> ReadList(const Json& list, std::string_view what, Read read) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Json> items, list.Objects());
  std::vector<T> values;
  for (const Json& item : items) {
    ABSL_ASSIGN_OR_RETURN(T value, At(absl::StrCat(what, " ", values.size()), read(item)));
    values.push_back(std::move(value));
  }
  return values;
}

absl::StatusOr<uint64_t> ReadSeed(const Json& json) {
  if (uint64_t seed = 0; json.is_string() && absl::SimpleAtoi(*json.String(), &seed)) return seed;
  const absl::StatusOr<Int128> seed = json.WideInt();
  if (seed.ok() && *seed >= 0) return static_cast<uint64_t>(*seed);
  return json.Expected("a whole number from 0 to 2^64 - 1, or a string of its digits");
}

absl::StatusOr<Recipe> ReadRecipe(const Json& json, DType dtype) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"values", "seed", "spacing"}));
  const Json values = json["values"];
  if (!values.is_list()) return values.Expected("a list");
  Recipe recipe;
  ABSL_ASSIGN_OR_RETURN(recipe.values,
                        ReadElements(values, {dtype, {static_cast<int64_t>(values.size())}}));
  ABSL_ASSIGN_OR_RETURN(recipe.seed, ReadSeed(json["seed"]));
  ABSL_ASSIGN_OR_RETURN(recipe.spacing, json["spacing"].Int(1));
  ABSL_RETURN_IF_ERROR(CheckRecipe(recipe));
  return recipe;
}

// Counts the elements of a recipe against a limit, before they are allocated.
using Charge = absl::FunctionRef<absl::Status(int64_t)>;

absl::StatusOr<NamedTensor> ReadCaseLeaf(const Json& json, Charge charge) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"name", "dtype", "dims", "data", "recipe"}));
  if (!json.Has("recipe")) return ReadLeaf(json);
  if (json.Has("data")) return Invalid("it has both 'data' and 'recipe'; expected one of them");
  ABSL_ASSIGN_OR_RETURN(std::string name, ReadText(json["name"]));
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(json["dtype"]));
  if (!json["dims"].present()) return json["dims"].Expected("a list");
  ABSL_ASSIGN_OR_RETURN(Dims dims, json["dims"].Ints());
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  ABSL_ASSIGN_OR_RETURN(Recipe recipe, At("recipe", ReadRecipe(json["recipe"], dtype)));
  ABSL_RETURN_IF_ERROR(charge(ElementCount(dims)));
  return NamedTensor{std::move(name), Tensor::FromRecipe(std::move(dims), std::move(recipe))};
}

absl::StatusOr<Feed> ReadCaseLeaves(const Json& list, std::string_view what, Charge charge) {
  return ReadList(list, what, [&](const Json& item) { return ReadCaseLeaf(item, charge); });
}

absl::StatusOr<Session> ReadSession(const Json& json, Charge charge) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"threads", "reuse_memory", "symbols", "earlier_feeds"}));
  const int64_t threads = json["threads"].Int(1).value_or(0);
  if (threads < 1 || threads > kMaxThreads) {
    return json["threads"].Expected(absl::StrCat("1 to ", kMaxThreads));
  }
  Session session{.threads = static_cast<int>(threads)};
  ABSL_ASSIGN_OR_RETURN(session.reuse_memory, json["reuse_memory"].Bool(false));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> inputs, json["symbols"].Keys());
  for (const std::string_view input : inputs) {
    ABSL_ASSIGN_OR_RETURN(session.symbols[Decode(input)],
                          At("symbols", ReadTexts(json["symbols"][input])));
  }
  const Json feeds = json["earlier_feeds"];
  if (feeds.size() > kMaxEarlierFeeds) {
    return TooLarge(feeds.size(), " earlier feeds are past the limit of ", kMaxEarlierFeeds);
  }
  const auto read_feed = [&](const Json& feed) -> absl::StatusOr<Feed> {
    ABSL_RETURN_IF_ERROR(CheckKeys(feed, {"inputs"}));
    return ReadCaseLeaves(feed["inputs"], "input", charge);
  };
  ABSL_ASSIGN_OR_RETURN(session.earlier_feeds, ReadList(feeds, "earlier feed", read_feed));
  return session;
}

absl::StatusOr<ValueInfo> ReadDeclaration(const Json& json) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"name", "optional", "sequence", "dtype", "dims"}));
  ValueInfo value;
  ABSL_ASSIGN_OR_RETURN(value.name, ReadText(json["name"], ""));
  ABSL_ASSIGN_OR_RETURN(value.type.optional, json["optional"].Bool(false));
  ABSL_ASSIGN_OR_RETURN(value.type.sequence, json["sequence"].Bool(false));
  if (json.Has("dtype")) {
    ABSL_ASSIGN_OR_RETURN(value.type.dtype, ReadDType(json["dtype"]));
  }
  if (!json.Has("dims")) return value;
  ABSL_ASSIGN_OR_RETURN(const std::vector<Json> dims, json["dims"].List());
  value.type.dims.emplace();
  for (const Json& dim : dims) {
    DeclaredDim& added = value.type.dims->emplace_back();
    if (dim.is_string()) {
      ABSL_ASSIGN_OR_RETURN(added.symbol, ReadText(dim));
    } else {
      ABSL_ASSIGN_OR_RETURN(added.length, dim.Int());
    }
  }
  return value;
}

absl::StatusOr<Node> ReadNode(const Json& json);

absl::StatusOr<Body> ReadBody(const Json& json) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"inputs", "constants", "nodes", "outputs"}));
  Graph graph;
  ABSL_ASSIGN_OR_RETURN(graph.inputs, ReadList(json["inputs"], "input", ReadDeclaration));
  ABSL_ASSIGN_OR_RETURN(graph.constants, ReadList(json["constants"], "constant", ReadLeaf));
  ABSL_ASSIGN_OR_RETURN(graph.nodes, ReadList(json["nodes"], "node", ReadNode));
  ABSL_ASSIGN_OR_RETURN(graph.outputs, ReadList(json["outputs"], "output", ReadDeclaration));
  return Body(std::move(graph));
}

absl::StatusOr<Attribute> ReadTaggedAttribute(const Json& json) {
  const auto keys = json.Keys().value_or(std::vector<std::string_view>());
  const std::optional<AttributeKind> kind =
      keys.size() == 1 ? ParseAttributeKind(keys[0]) : std::nullopt;
  if (!kind) {
    return Invalid("found ", keys.empty() ? "no key" : absl::StrJoin(keys, ", "),
                   "; expected an object with one of the keys int, float, string, ints, floats, "
                   "strings, tensor, graph, type");
  }
  const Json value = json[keys[0]];
  Attribute attribute;
  if (kind == AttributeKind::kTensor) {
    ABSL_RETURN_IF_ERROR(CheckKeys(value, {"dtype", "dims", "data"}));
    ABSL_ASSIGN_OR_RETURN(attribute, ReadTensor(value));
  } else if (kind == AttributeKind::kGraph) {
    ABSL_ASSIGN_OR_RETURN(attribute, ReadBody(value));
  } else if (kind == AttributeKind::kType) {
    ABSL_ASSIGN_OR_RETURN(const ValueInfo declared, ReadDeclaration(value));
    attribute = declared.type;
  } else if (kind == AttributeKind::kString) {
    ABSL_ASSIGN_OR_RETURN(attribute, ReadText(value));
  } else if (kind == AttributeKind::kStrings) {
    ABSL_ASSIGN_OR_RETURN(attribute, ReadTexts(value));
  } else {
    return ReadAttribute(value, *kind);
  }
  return attribute;
}

absl::StatusOr<Node> ReadNode(const Json& json) {
  ABSL_RETURN_IF_ERROR(
      CheckKeys(json, {"op", "domain", "name", "inputs", "outputs", "attributes"}));
  Node node;
  ABSL_ASSIGN_OR_RETURN(node.op, ReadText(json["op"]));
  ABSL_ASSIGN_OR_RETURN(const std::string domain, ReadText(json["domain"], ""));
  node.domain = CanonicalDomain(domain);
  ABSL_ASSIGN_OR_RETURN(node.name, ReadText(json["name"], ""));
  ABSL_ASSIGN_OR_RETURN(node.inputs, ReadTexts(json["inputs"]));
  ABSL_ASSIGN_OR_RETURN(node.outputs, ReadTexts(json["outputs"]));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> names, json["attributes"].Keys());
  for (const std::string_view name : names) {
    ABSL_ASSIGN_OR_RETURN(
        node.attributes[Decode(name)],
        At(absl::StrCat("attribute '", name, "'"), ReadTaggedAttribute(json["attributes"][name])));
  }
  return node;
}

absl::StatusOr<Opsets> ReadOpsets(const Json& json) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> domains, json.Keys());
  Opsets opsets;
  for (const std::string_view domain : domains) {
    const int64_t version = json[domain].Int().value_or(-1);
    if (version < 0 || version > INT_MAX) {
      return At("opsets", json[domain].Expected("a version number"));
    }
    opsets[CanonicalDomain(Decode(domain))] = static_cast<int>(version);
  }
  return opsets;
}

absl::StatusOr<Tolerance> ReadTolerance(const Json& json) {
  ABSL_RETURN_IF_ERROR(CheckKeys(json, {"absolute", "relative"}));
  Tolerance tolerance;
  for (const auto& [key, bound] :
       {std::pair{"absolute", &tolerance.absolute}, std::pair{"relative", &tolerance.relative}}) {
    if (!json.Has(key)) continue;
    *bound = json[key].Number().value_or(-1);
    if (!std::isfinite(*bound) || *bound < 0) return json[key].Expected("a number from 0");
  }
  return tolerance;
}

absl::Status CheckVersion(const Json& root) {
  const Json version = root["opdiff_case"];
  ABSL_ASSIGN_OR_RETURN(const int64_t number, version.Int());
  if (number < 1) return version.Expected("a version from 1");
  if (number <= kCaseJsonVersion) return absl::OkStatus();
  return Unsupported("the case has format version ", number, ", and this opdiff reads up to ",
                     kCaseJsonVersion, "; use a newer opdiff");
}

absl::StatusOr<Case> ReadCase(const Json& root, Charge charge) {
  ABSL_RETURN_IF_ERROR(
      CheckKeys(root, {"opdiff_case", "name", "notes", "opsets", "inputs", "constants", "nodes",
                       "outputs", "recorded_tolerance", "session"}));
  Case c;
  ABSL_ASSIGN_OR_RETURN(c.name, ReadText(root["name"], ""));
  ABSL_ASSIGN_OR_RETURN(c.notes, ReadTexts(root["notes"]));
  ABSL_ASSIGN_OR_RETURN(c.opsets, ReadOpsets(root["opsets"]));
  ABSL_ASSIGN_OR_RETURN(c.inputs, ReadCaseLeaves(root["inputs"], "input", charge));
  ABSL_ASSIGN_OR_RETURN(c.constants, ReadCaseLeaves(root["constants"], "constant", charge));
  ABSL_ASSIGN_OR_RETURN(c.session, At("session", ReadSession(root["session"], charge)));
  ABSL_ASSIGN_OR_RETURN(c.nodes, ReadList(root["nodes"], "node", ReadNode));
  ABSL_ASSIGN_OR_RETURN(c.outputs, ReadList(root["outputs"], "output", ReadOutput));
  ABSL_ASSIGN_OR_RETURN(c.recorded_tolerance,
                        At("recorded_tolerance", ReadTolerance(root["recorded_tolerance"])));
  return c;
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

absl::StatusOr<Case> ReadCaseJson(std::string_view text) {
  ABSL_RETURN_IF_ERROR(CheckFileSize(text.size()));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument document, JsonDocument::Parse(text));
  ABSL_RETURN_IF_ERROR(document.unique_keys());
  ABSL_RETURN_IF_ERROR(CheckVersion(document.root()));
  int64_t total = 0;
  return ReadCase(document.root(), [&](int64_t elements) {
    if ((total += elements) <= kMaxCaseElements) return absl::OkStatus();
    return TooLarge("the case's recipes are past the limit of ", kMaxCaseElements, " elements");
  });
}

absl::Status ReadOpdiff(const Json& root, Reading& reading) {
  ABSL_RETURN_IF_ERROR(CheckVersion(root));
  const std::string name = ReadText(root["name"]).value_or("");
  absl::StatusOr<Case> c =
      ReadCase(root, [&](int64_t elements) { return reading.Charge(elements); });
  absl::StatusOr<Draft> draft = c.ok() ? absl::StatusOr<Draft>(Draft{*std::move(c)}) : c.status();
  if (draft.ok()) draft->states_session = root["session"].present();
  reading.Add(name.empty() ? "case" : name, std::move(draft));
  return absl::OkStatus();
}

std::string TensorDataJson(const Tensor& tensor) {
  std::string text = "[";
  for (int64_t i = 0; i < tensor.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? "," : "", ElementJson(tensor, i, /*nan_bits=*/false));
  }
  return text + "]";
}

}  // namespace opdiff
