#include "corpus/json/case_json.h"

#include <climits>
#include <cmath>
#include <type_traits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/limits.h"
#include "core/recipe.h"
#include "corpus/dialects.h"
#include "corpus/file.h"
#include "corpus/json/attribute.h"
#include "corpus/json/tensor.h"

namespace opdiff {
namespace {

using Items = std::vector<std::string>;

absl::Status CheckKeys(const Json& object, absl::Span<const std::string_view> known) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> keys, object.Keys());
  for (const std::string_view key : keys) {
    if (!absl::c_linear_search(known, key)) {
      return Invalid("unknown key '", key, "'; expected ", absl::StrJoin(known, ", "));
    }
  }
  return absl::OkStatus();
}

// Undoes kHexPrefix.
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

}  // namespace opdiff
