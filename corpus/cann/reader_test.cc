#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "corpus/cann/operators.h"
#include "corpus/load.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// "x:float16 bias:float32? x:int8* x:float32/NHWC null": ? is optional, and * is a list.
std::string Ports(std::string_view text) {
  std::vector<std::string> ports;
  for (std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const bool optional = absl::ConsumeSuffix(&word, "?");
    const bool list = absl::ConsumeSuffix(&word, "*");
    std::vector<std::string> parts = absl::StrSplit(word, absl::ByAnyChar(":/"));
    parts.resize(3, "ND");
    const std::string port = absl::StrFormat(
        R"({"name": "%s", "index": %d, "dtype": "%s", "format": "%s", "paramType": "%s", "shape": [-2]})",
        parts[0], ports.size(), parts[1], parts[2], optional ? "optional" : "required");
    ports.push_back(word == "null" ? "null" : list ? "[" + port + "]" : port);
  }
  return absl::StrJoin(ports, ", ");
}

// Each combination is "inputs > outputs".
std::string Text(std::string_view type, const std::vector<std::string>& combinations) {
  const auto write = [](std::string* out, std::string_view combination) {
    const std::vector<std::string> sides = absl::StrSplit(combination, '>');
    absl::StrAppend(out, R"({"inputs": [)", Ports(sides[0]), R"(], "outputs": [)", Ports(sides[1]),
                    "]}");
  };
  return absl::StrCat(R"({"op_type": ")", type, R"(", "op_list": [)",
                      absl::StrJoin(combinations, ", ", write), "]}");
}

LoadedFile Load(std::string_view type, const std::vector<std::string>& combinations) {
  return LoadBytes("", Text(type, combinations));
}

// Forty cases of one combination. `attrs` has a name and a JSON value for each attribute.
using Attrs = std::vector<std::pair<std::string, std::string>>;
LoadedFile LoadPinned(std::string_view type, const std::string& combination, const Attrs& attrs) {
  const std::string list = absl::StrJoin(attrs, ", ", [](std::string* out, const auto& attribute) {
    absl::StrAppend(out, R"({"name": ")", attribute.first, R"(", "value": )", attribute.second,
                    "}");
  });
  return LoadBytes("",
                   absl::StrReplaceAll(
                       Text(type, std::vector(10, combination)),
                       {{R"("outputs")", absl::StrCat(R"("attrs": [)", list, R"(], "outputs")")}}));
}

std::vector<Case> Cases(std::string_view type, const std::string& combination,
                        const Attrs& attrs = {}) {
  std::vector<Case> cases;
  for (const LoadedCase& c : LoadPinned(type, combination, attrs).cases) {
    EXPECT_EQ(c.value.status().message(), "") << type;
    if (c.value.ok()) cases.push_back(*c.value);
  }
  EXPECT_EQ(cases.size(), 40) << type;
  return cases;
}

const Node& NodeOf(const Case& c, std::string_view op) {
  return *std::ranges::find(c.nodes, op, &Node::op);
}

// The case's output for these inputs.
Tensor ResultFor(Case c, const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) c.inputs[i].tensor = inputs[i];
  return Expected(c).nominal();
}

// For each case, "inputs > outputs" as it has them, or why there is none.
std::vector<std::string> Results(const LoadedFile& file) {
  EXPECT_EQ(file.status.message(), "");
  std::vector<std::string> results;
  for (const auto& [name, c, drawn] : file.cases) {
    std::string& text = results.emplace_back();
    if (!c.ok()) {
      text = absl::StrCat(absl::IsUnimplemented(c.status()) ? "unsupported: " : "invalid: ",
                          c.status().message());
      continue;
    }
    const Evaluator values = Evaluate(*c).value();
    for (const auto& [input, x] : c->inputs) {
      absl::StrAppend(&text, input, ":", Name(x.dtype()), " ");
    }
    text += ">";
    for (const Output& y : c->outputs) {
      absl::StrAppend(&text, " ", y.name, ":", Name(values.Find(y.name)->dtype()));
    }
  }
  return results;
}

// A plausible combination for a row, with data of this type.
std::string CombinationFor(const CannOperator& row, std::string_view data) {
  const std::set<std::string_view> to_bool = {"IsNaN", "IsInf", "cann.NotEqual", "GreaterOrEqual",
                                              "LessOrEqual"};
  std::string text;
  for (const bool input : {true, false}) {
    int number = 0;
    for (const std::string_view word : absl::StrSplit(input ? row.inputs : row.outputs, ' ')) {
      std::string type(word[0] == '#' || word[0] == '@' ? "int32" : data);
      if (input ? (row.op == "Where" || row.op == "cann.Select") && word == "0"
                : to_bool.contains(row.op))
        type = "bool";
      absl::StrAppend(&text, input ? " x" : " y", number++, ":", type, word == "-" ? "?" : "",
                      word.ends_with("*") ? "*" : "");
    }
    if (input) text += " >";
  }
  return text;
}

TEST(CannOperators, EachTypeGivesValidCasesWithTheSettingsOfItsRow) {
  std::set<std::string> types;
  for (const CannOperator& row : CannOperators()) {
    for (const std::string_view type : absl::StrSplit(row.names, ' ')) {
      SCOPED_TRACE(type);
      EXPECT_TRUE(types.emplace(type).second);
      const LoadedFile file =
          Load(type, {CombinationFor(row, "float32"), CombinationFor(row, "uint32"),
                      CombinationFor(row, "bool"), "a:int32 b:int32 > y:bool"});
      EXPECT_THAT(Results(file), Each(testing::Not(HasSubstr("does not take"))));
      EXPECT_FALSE(file.signature->combinations.empty()) << Results(file)[0];
      for (const LoadedCase& c : file.cases) {
        if (!c.value.ok()) continue;
        const auto node = std::ranges::find(c.value->nodes, file.signature->op->name, &Node::op);
        for (const std::string_view word : absl::StrSplit(row.settings, ' ', absl::SkipEmpty())) {
          const std::vector<std::string> parts = absl::StrSplit(word, absl::ByAnyChar("=|"));
          if (word[0] == '-') {
            EXPECT_FALSE(node->attributes.contains(word.substr(1))) << word;
          } else if (type != "Relu6") {
            const std::string value =
                absl::StrReplaceAll(ToString(node->attributes.at(parts[0])),
                                    {{"[", ""}, {"]", ""}, {"\"", ""}, {"'", ""}, {" ", ""}});
            EXPECT_THAT(parts, Contains(value)) << word;
          }
        }
      }
    }
  }
  EXPECT_GE(types.size(), 150);
}

TEST(CannSignature, CasesHaveTheListedNamesAndTypes) {
  for (const auto& [type, combination] : std::vector<std::pair<std::string, std::string>>{
           {"Cast", "x:bfloat16 > y:uint8"},
           {"ReduceSum", "x:float16 axes:int32 > y:float16"},
           {"TopKV2", "x:float16 k:int32 > values:float16 indices:int32"},
           {"MaskedFill", "x:int8 mask:bool value:int8 > y:int8"},
           {"ResizeBilinearV2", "x:bfloat16 size:int32 > y:bfloat16"},
           {"LayerNorm", "x:float16 g:float32 b:float32 > y:float16 m:float32 v:float32"},
           {"Conv2DV2", "x:bfloat16 filter:bfloat16 > y:bfloat16"}}) {
    EXPECT_THAT(Results(Load(type, {combination})),
                testing::AllOf(testing::SizeIs(4), Each(combination)));
  }
}

TEST(CannSignature, SettingsAndLayoutsFixTheMeaning) {
  for (const LoadedCase& c : Load("Relu6", {"x:float16 > y:float16"}).cases) {
    EXPECT_THAT(FindLeaf(*c.value, c.value->nodes[0].inputs[1])->Floats(), ElementsAre(0));
    EXPECT_THAT(FindLeaf(*c.value, c.value->nodes[0].inputs[2])->Floats(), ElementsAre(6));
  }
  const std::string norm = "x:float16/NCDHW s:float o:float m:float v:float > y:float16/NCDHW";
  for (const LoadedCase& c : Load("BatchNorm", {norm}).cases) {
    EXPECT_EQ(FindLeaf(c.value.value(), "x")->rank(), 5);
  }
}

constexpr char kUnary[] = "x:float > y:float";

TEST(CannSignature, OperatorsHaveCannsMeaning) {
  EXPECT_NEAR(ResultFor(Cases("Gelu", kUnary).at(0), {F32({}, {-3})}).Float(0), -0.003637, 1e-6);
  EXPECT_EQ(
      ResultFor(Cases("Div", "a:int64 b:int64 > y:int64").at(0), {I64({}, {-7}), I64({}, {2})}),
      I64({}, {-4}));
  const Tensor x = F32({2, 2}, {1, 1, 0, 1});
  EXPECT_EQ(ResultFor(Cases("NonZero", "x:float > y:int64").at(0), {x}),
            I64({3, 2}, {0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(ResultFor(Cases("NonZero", "x:float > y:int64", {{"transpose", "true"}}).at(0), {x}),
            I64({2, 3}, {0, 0, 1, 0, 1, 1}));
}

TEST(CannSignature, PaddingsHaveARowForEachAxis) {
  for (const Case& c : Cases("Pad", "x:float p:int32 > y:float")) {
    const Tensor& pads = *FindLeaf(c, "p");
    Dims dims = FindLeaf(c, "x")->dims();
    ASSERT_THAT(pads.dims(), ElementsAre(dims.size(), 2));
    for (size_t i = 0; i < dims.size(); ++i) dims[i] += pads.Int(2 * i) + pads.Int(2 * i + 1);
    EXPECT_EQ(Expected(c).dims(), dims);
  }
}

TEST(CannSignature, ChannelsMayComeLast) {
  const Attrs pool = {{"ksize", "[1, 1, 1, 2, 1]"},
                      {"strides", "[1]"},
                      {"ceil_mode", "0"},
                      {"padding", R"("VALID")"},
                      {"dilation", "[1, 1, 1, 1, 1]"},
                      {"data_format", R"("NDHWC")"}};
  for (const Case& c : Cases("MaxPool3D", kUnary, pool)) {
    EXPECT_EQ(ResultFor(c, {F32({1, 1, 1, 2, 2}, {1, 4, 3, 2})}), F32({1, 1, 1, 1, 2}, {3, 4}));
  }
  for (const Case& c : Cases("Conv2D", "x:float/NHWC w:float/HWCN b:float/NHWC? > y:float/NHWC",
                             {{"groups", "1"}})) {
    EXPECT_EQ(FindLeaf(c, "x")->dim(3), FindLeaf(c, "w")->dim(2));
    EXPECT_EQ(Expected(c).dim(3), FindLeaf(c, "w")->dim(3));
  }
}

TEST(CannSignature, PinnedAttributesHoldInEveryCase) {
  const auto expect = [](std::string_view type, const std::string& combination, const Attrs& attrs,
                         std::string_view op, const Attributes& ours) {
    for (const Case& c : Cases(type, combination, attrs)) {
      EXPECT_THAT(NodeOf(c, op).attributes, testing::IsSupersetOf(ours)) << type;
    }
  };
  expect("GeluV2", kUnary, {{"approximate", R"("none")"}}, "Gelu",
         {{"approximate", std::string("none")}});
  expect("SoftmaxV2", kUnary, {{"axes", "[-1]"}}, "Softmax", {{"axis", int64_t{-1}}});
  expect("Elu", kUnary, {{"alpha", "0.5"}, {"scale", "1.0"}}, "Elu", {{"alpha", 0.5F}});
  expect("AvgPoolV2", kUnary, {{"exclusive", "true"}, {"pads", "[0, 1, 2, 0]"}}, "AveragePool",
         {{"count_include_pad", int64_t{0}}, {"pads", Dims{0, 2, 1, 0}}});
  expect("AvgPool3D", kUnary, {{"pads", "[0, 1, 2]"}}, "AveragePool",
         {{"pads", Dims{0, 1, 2, 0, 1, 2}}});
  expect("MatMulV3", "a:float b:float > y:float",
         {{"transpose_x1", "true"}, {"transpose_x2", "false"}}, "Gemm",
         {{"transA", int64_t{1}}, {"transB", int64_t{0}}});
  expect("ResizeBilinearV2", "x:float s:int32 > y:float",
         {{"align_corners", "false"}, {"half_pixel_centers", "false"}}, "Resize",
         {{"coordinate_transformation_mode", std::string("asymmetric")}});
  for (const Case& c : Cases("BatchMatMulV3", "a:float b:float > y:float", {{"adj_x2", "true"}})) {
    EXPECT_EQ(FindLeaf(c, "a")->dims().back(), FindLeaf(c, "b")->dims().back());
  }
  for (const Case& c : Cases("Split", "d:int32 x:float > y:float*", {{"num_split", "3"}})) {
    EXPECT_EQ(c.outputs.size(), 3);
  }
}

TEST(CannSignature, AValueThatOursCannotExpressIsUnsupported) {
  EXPECT_THAT(Results(LoadPinned("Exp", kUnary, {{"base", "2.0"}})),
              Each(HasSubstr("attribute 'base' is not supported")));
  EXPECT_THAT(
      Results(LoadPinned("MirrorPad", "x:float p:int32 > y:float", {{"mode", R"("SYMMETRIC")"}})),
      Each(HasSubstr("no case has mode")));
}

TEST(CannSignature, DrawsNothingThatOnlyOnnxAllows) {
  const auto axes_counts = [](const Attrs& attrs) {
    std::set<int64_t> counts;
    for (const Case& c : Cases("ReduceSum", "x:float axes:int32 > y:float", attrs)) {
      counts.insert(FindLeaf(c, "axes")->size());
    }
    return counts;
  };
  EXPECT_FALSE(axes_counts({}).contains(0));
  EXPECT_TRUE(axes_counts({{"noop_with_empty_axes", "true"}}).contains(0));
  for (const char* type : {"Gather", "GatherNd"}) {
    for (const Case& c : Cases(type, "x:float i:int32 > y:float")) {
      EXPECT_THAT(FindLeaf(c, "i")->Ints(), Each(testing::Ge(0)));
    }
  }
  for (const Case& c : Cases("BroadcastTo", "x:float s:int64 > y:float")) {
    EXPECT_EQ(Expected(c).dims(), FindLeaf(c, "s")->Ints());
  }
  for (const Case& c : Cases("MatMulV3", "a:float b:float bias:float? > y:float")) {
    if (const Tensor* bias = FindLeaf(c, "bias")) {
      EXPECT_THAT(bias->dims(), ElementsAre(Expected(c).dim(1)));
    }
  }
  for (const Case& c : Cases("Mod", "a:float b:float > y:float")) {
    EXPECT_THAT(FindLeaf(c, "b")->Floats(), Each(testing::Ne(0)));
  }
  for (const Case& c : Cases("MaxPoolV3", kUnary)) {
    const Attributes& drawn = c.nodes[0].attributes;
    EXPECT_THAT(drawn, testing::Not(Contains(testing::Pair("auto_pad", Attribute("SAME_LOWER")))));
    EXPECT_EQ(c.opsets.at(kOnnxDomain), 22);
  }
  for (const Case& c : Cases("AddN", "x:float* > y:float", {{"N", "3"}})) {
    EXPECT_EQ(c.inputs.at(2).tensor.dims(), c.inputs[0].tensor.dims());
  }
  for (const Case& c : Cases("SplitD", "x:float > y:float*")) {
    EXPECT_EQ(Expected(c).dims(), Expected(c, c.outputs.size() - 1).dims());
  }
}

TEST(CannSignature, SaysWhatItLeavesOut) {
  const LoadedFile file =
      Load("MatMulV3", {"a:float16 b:float16 bias:float? offset_w:int4? > y:float16"});
  EXPECT_THAT(Results(file), Each("a:float16 b:float16 > y:float16"));
  EXPECT_THAT(file.cases[0].value->notes,
              ElementsAre("input 'offset_w' is left out", HasSubstr("'bias' is left out")));
  EXPECT_TRUE(file.signature->combinations.at(0).inputs.at(2).empty());
  EXPECT_THAT(Load("GatherV2", {"x:int8 i:int32 axis:int64 > y:int8"}).cases[0].value->notes,
              ElementsAre("input 'axis' is the attribute 'axis'"));
}

TEST(CannSignature, OptionalInputsComeAndGo) {
  const std::string with = "x:double p:int32 c:double? > y:double";
  EXPECT_THAT(Results(Load("PadV3", {with})),
              testing::IsSupersetOf(
                  {"x:float64 p:int32 c:float64 > y:float64", "x:float64 p:int32 > y:float64"}));
  EXPECT_THAT(Results(Load("PadV3", {"x:float p:int64 null > y:float"})),
              Each("x:float32 p:int64 > y:float32"));
}

TEST(CannSignature, ListsBecomeSeveralTensors) {
  EXPECT_THAT(
      Results(Load("ConcatV2", {"x:int8* dim:int32 > y:int8", "x:bool* dim:int32 > y:bool"})),
      Contains(HasSubstr(" x1:")));
  EXPECT_THAT(Results(Load("Split", {"dim:int32 x:int16 > y:int16*"})),
              Each(testing::MatchesRegex("x:int16 >( y[0-9]+:int16)+")));
}

TEST(CannSignature, SkipsByNameCombinationByCombination) {
  const LoadedFile file =
      Load("Add", {"a:complex64 b:complex64 > y:complex64", "a:float/FRACTAL_NZ b:float > y:float",
                   "a:float16 b:float > y:float", "a:float b:float c:float > y:float", " > ",
                   "a:float null > y:float", "a:int8/NHWC b:int8/NHWC > "});
  const auto skipped = [](std::string_view why) {
    return testing::AllOf(testing::StartsWith("unsupported: combination "), HasSubstr(why));
  };
  const auto drawn = testing::StartsWith("a:int8 b:int8 >");
  EXPECT_THAT(
      Results(file),
      ElementsAre(skipped("complex64"), skipped("FRACTAL_NZ"), skipped("a float16, b float32"),
                  skipped("input 'c'"), skipped("input 0 is not listed"),
                  skipped("input 1 is not listed"), drawn, drawn, drawn, drawn));
  EXPECT_EQ(file.signature->combinations.size(), 1);
  EXPECT_THAT(Results(Load("MaxPoolV3", {"x:float/NDHWC > y:float/NDHWC"})),
              Each(skipped("NDHWC")));
  EXPECT_THAT(Results(Load("FloorMod", {"a:float b:float > y:float"})), Each(skipped("float32")));
}

TEST(CannSignature, UntidyFilesReadAsCleanOnes) {
  const std::string clean = Text("MatMulV3", {"a:float32 b:float32 bias:float32? > y:float32"});
  const auto cases = [](const std::string& text) {
    std::vector<Case> all;
    for (const LoadedCase& c : LoadBytes("", text).cases) all.push_back(c.value.value());
    return all;
  };
  ASSERT_EQ(cases(clean).size(), 4);
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"paramType", "param_type"},
           {"float32", "float"},
           {", ", ",\r\n"},
           {R"("index": 1)", R"("index": 0)"},
           {R"("shape")", R"("format": "ND", "dtype_match_mode": "DtypeByte", "shape")"},
           {R"("outputs")",
            R"("attrs": [null, {"dtype": "listint", "value": null}], "outputs")"}}) {
    EXPECT_EQ(cases(absl::StrReplaceAll(clean, {{from, to}})), cases(clean)) << to;
  }
  const std::string swapped = absl::StrReplaceAll(
      Text("GatherNd", {"i:int64 x:float16 > y:float16"}),
      {{R"("i", "index": 0)", R"("i", "index": 1)"}, {R"("x", "index": 1)", R"("x", "index": 0)"}});
  EXPECT_THAT(Results(LoadBytes("", swapped)), Each("x:float16 i:int64 > y:float16"));
}

TEST(CannSignature, AnEmptyOneIsReadAndListsNothing) {
  for (const std::string_view text :
       {R"({"op_type": "Abs", "op_list": []})", R"({"op_type": "Abs"})"}) {
    const LoadedFile file = LoadBytes("", text);
    EXPECT_THAT(Results(file),
                ElementsAre("unsupported: the signature lists no type combinations"));
    EXPECT_THAT(file.signature->combinations, IsEmpty());
  }
  EXPECT_THAT(
      Results(LoadBytes("", R"({"op_type": "Abs", "op_list": [7, {"inputs": [{"dtype": 1}]}]})")),
      Each(testing::StartsWith("invalid: ")));
}

}  // namespace
}  // namespace opdiff
