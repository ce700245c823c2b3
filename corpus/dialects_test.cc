#include <filesystem>
#include <set>

#include "absl/strings/str_replace.h"
#include "corpus/file.h"
#include "corpus/load.h"
#include "ops/evaluate.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Edits = std::vector<std::pair<std::string_view, std::string_view>>;

constexpr char kCann[] = "upsample_nearest3d.cann.json";
constexpr char kOnnx[] = "conv_pool.onnx.txtpb";
constexpr char kOrt[] = "windows.ort.jsonc";
constexpr char kTflite[] = "fill_from.tflite.json";
constexpr char kTosa[] = "gather.tosa.json";

LoadedFile Seed(const std::string& name, const Edits& edits = {}, const LoadOptions& options = {}) {
  return LoadBytes(name, absl::StrReplaceAll(ReadFile("corpus/seeds/" + name).value(), edits),
                   options);
}

const Case& First(const LoadedFile& file) { return file.cases.at(0).value.value(); }

std::string Error(const LoadedFile& file, size_t index = 0) {
  const absl::Status status = file.status.ok() ? file.cases.at(index).value.status() : file.status;
  return absl::StrCat(absl::IsUnimplemented(status) ? "unsupported: " : "", status.message());
}

TEST(Seeds, TheReferenceAcceptsThemAndTheirRecordedOutputs) {
  std::set<std::string> dialects;
  for (const std::string& path : ExpandPath("corpus/seeds")) {
    const LoadedFile file = LoadPath(path);
    ASSERT_TRUE(file.status.ok()) << path << file.status;
    dialects.insert(file.dialect);
    for (const auto& [name, c, drawn] : file.cases) {
      SCOPED_TRACE(absl::StrCat(path, ": ", name));
      ASSERT_TRUE(c.ok()) << c.status();
      EXPECT_EQ(Refusal(*c), "");
      std::vector<Tensor> recorded;
      for (const Output& output : c->outputs) {
        if (output.recorded) recorded.push_back(*output.recorded);
      }
      if (!recorded.empty()) EXPECT_EQ(Illegal(*c, recorded), "");
    }
  }
  EXPECT_THAT(dialects, ElementsAre("cann", "onnx-text", "opdiff", "ort-web", "tflite", "tosa"));
}

TEST(Cann, DrawsCasesOfEachListedType) {
  const LoadedFile file = Seed(kCann);
  ASSERT_EQ(file.cases.size(), 8);
  for (size_t i = 0; i < 8; ++i) {
    EXPECT_EQ(FindLeaf(file.cases[i].value.value(), "x")->dtype(),
              i < 4 ? DType::kFloat32 : DType::kFloat16);
  }
  EXPECT_EQ(file.cases[7].value->inputs[0].tensor.dim(1), 2);
}

TEST(Cann, TakesRepeatedKeysAndGivenInputs) {
  const Tensor x = F32({1, 1, 1, 1, 2}, {3, 4});
  const LoadedFile file =
      Seed(kCann, {{R"("x",)", R"("x", "name": "x",)"}}, {.inputs = {{"x", x}}});
  EXPECT_EQ(First(file).inputs.at(0).tensor, x);
  EXPECT_EQ(Refusal(First(file)), "");
}

TEST(Cann, NeverSubstitutesAnotherSignature) {
  EXPECT_THAT(Error(Seed(kCann, {{"Nearest3d", "Bicubic"}})),
              HasSubstr("unsupported: CANN operator UpsampleBicubic"));
  EXPECT_THAT(Error(Seed(kCann, {{"float32", "complex64"}})), HasSubstr("type complex64"));
  EXPECT_THAT(Error(Seed(kCann, {{"\"ND\"", "\"NC1HWC0\""}})), HasSubstr("format NC1HWC0"));
  EXPECT_THAT(Error(Seed(kCann, {{"[-2]", "[4, 4]"}})), HasSubstr("does not take this signature"));
}

TEST(OnnxText, DataDependsOnTheSeedAlone) {
  EXPECT_EQ(First(Seed(kOnnx, {}, {.seed = 5})), First(Seed(kOnnx, {}, {.seed = 5})));
  EXPECT_NE(First(Seed(kOnnx, {}, {.seed = 5})), First(Seed(kOnnx, {}, {.seed = 6})));
}

TEST(OnnxText, ReadsTypeNamesButLeavesStringsAlone) {
  const LoadedFile file =
      Seed(kOnnx, {{"_type: 1", "_type: FLOAT"}, {"then pooling", "data_type: FLOAT"}});
  EXPECT_EQ(First(file).constants, First(Seed(kOnnx)).constants);
  EXPECT_EQ(file.cases[0].name, "padded convolution, data_type: FLOAT");
}

LoadedFile Graph(std::string_view nodes, const LoadOptions& options = {}) {
  return LoadBytes("",
                   absl::StrCat(R"(opset_import { version: 13 } graph {
      input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_param: "N" } } } } }
      input { name: "i" type { tensor_type { elem_type: 7 shape { dim { dim_param: "N" } } } } }
      output { name: "y" })",
                                nodes, "}"),
                   options);
}

constexpr char kGather[] = R"(node { op_type: "Gather" input: ["x", "i"] output: "y" })";

TEST(OnnxText, TamesIndices) { EXPECT_EQ(Refusal(First(Graph(kGather))), ""); }

TEST(OnnxText, AGivenInputFixesASymbol) {
  const LoadedFile file = Graph(kGather, {.inputs = {{"x", Tensor(DType::kFloat32, {7})}}});
  EXPECT_EQ(First(file).inputs.at(1).tensor.dims(), Dims{7});
  EXPECT_EQ(Error(Graph(kGather, {.inputs = {{"z", Tensor()}}})),
            "there is no input 'z'; the inputs are: x float32[N], i int64[N]");
  EXPECT_THAT(Error(Graph(kGather, {.inputs = {{"i", Tensor()}}})), HasSubstr("as float32[0]"));
}

TEST(OnnxText, DoesNotBlameAFileForGeneratedData) {
  EXPECT_THAT(
      Error(Graph(R"(initializer { name: "w" data_type: 7 dims: 7 int64_data: [0,0,0,0,0,0,0] }
                             node { op_type: "Reshape" input: ["w", "i"] output: "z" }
                             node { op_type: "Gather" input: ["z", "i"] output: "y"
                                    attribute { name: "axis" i: 9 } })")),
      HasSubstr("unsupported: the file has no input data"));
}

TEST(OnnxText, RepairsRoundingOfIntegersOnly) {
  const LoadedFile file = Graph(R"(node { op_type: "Ceil" input: "i" output: "j" }
                                   node { op_type: "Floor" input: "x" output: "y" })");
  EXPECT_EQ(First(file).nodes[0].op, "Identity");
  EXPECT_EQ(First(file).nodes[1].op, "Floor");
  EXPECT_THAT(First(file).notes, testing::Contains(HasSubstr("Ceil on int64")));
}

TEST(OnnxText, RefusesHugeInputsBeforeAllocating) {
  EXPECT_THAT(Error(Seed(kOnnx, {{"dim_value: 6", "dim_value: 4294967296"}})), HasSubstr("limit"));
  std::string inputs;
  for (int i = 0; i < 5; ++i) {
    absl::StrAppend(&inputs, "input { name: 'v", i,
                    "' type { tensor_type { elem_type: 1 shape { dim { dim_value: 16777216 }}}}}");
  }
  EXPECT_THAT(Error(Graph(inputs + kGather)), HasSubstr("more than the limit"));
}

TEST(OrtWeb, OneBadCaseLeavesTheOthers) {
  const LoadedFile file = Seed(kOrt, {{"[5, 6, 8, 9]", "[5, 6, 8, 9, 0, 0]"}});
  EXPECT_EQ(Error(file, 2), "test 2, output 0: 6 values for dims [1,1,2,2]; expected 4");
  EXPECT_EQ(Error(file, 3), "");
  EXPECT_EQ(First(file).recorded_tolerance, Tolerance{});
}

TEST(OrtWeb, ReadsEachWayToGiveAnOpset) {
  constexpr char kOpset[] = R"("opset": {"domain": "", "version": 11},)";
  EXPECT_EQ(First(Seed(kOrt, {{kOpset, ""}})).opsets.at(""), NewestOnnxOpset());
  const Edits older = {{kOpset, R"("opsets": [{"domain": "ai.onnx", "version": "9"}],)"}};
  EXPECT_EQ(First(Seed(kOrt, older)).opsets.at(""), 9);
}

TEST(OrtWeb, AGivenInputDropsRecordedOutputs) {
  const LoadedFile file = Seed(kOrt, {}, {.inputs = {{"input_2", F32({1}, {7})}}});
  EXPECT_EQ(First(file).inputs.at(2).tensor, F32({1}, {7}));
  EXPECT_FALSE(First(file).outputs[0].recorded);
}

TEST(Tflite, ReadsCustomOptions) {
  const Attributes expected = {{"idx", int64_t{4}}, {"val", -0.5F}};
  EXPECT_EQ(First(Seed(kTflite)).nodes.at(0).attributes, expected);
  EXPECT_EQ(First(Seed(kTflite, {{R"(builtin_code: "CUSTOM")", "deprecated_builtin_code: 32"}})),
            First(Seed(kTflite)));
}

TEST(Tflite, NamesWhatItRefuses) {
  EXPECT_THAT(Error(Seed(kTflite, {{R"(builtin_code: "CUSTOM",)", ""}})),
              HasSubstr("operator 0 (ADD): 1 inputs; expected 2"));
  EXPECT_THAT(Error(Seed(kTflite, {{"38, 1]", "38]"}})), HasSubstr("not a FlexBuffers map"));
  EXPECT_THAT(Error(Seed(kTflite, {{"2, 9, 6", "2, 200, 6"}})), HasSubstr("not a FlexBuffers map"));
  EXPECT_THAT(Error(Seed(kTflite, {{"outputs: [1]", "outputs: [2]"}})), HasSubstr("no tensor 2"));
  EXPECT_THAT(Error(Seed(kTflite, {{R"("y", shape: [3, 7])", R"("y", shape: [21])"}})),
              HasSubstr("'y' is declared as float32[21]"));
  EXPECT_THAT(Error(Seed(kTflite, {{"[3, 7]", "[99999999999999999999]"}})), HasSubstr("int64"));
}

TEST(Tosa, ReadsConstants) {
  EXPECT_EQ(First(Seed(kTosa)).constants.at(0).tensor,
            Tensor::FromInts(DType::kInt32, {2, 2}, {4, 0, 1, 1}));
}

TEST(Tosa, NamesWhatItRefuses) {
  EXPECT_THAT(Error(Seed(kTosa, {{"GATHER", "FFT2D"}})), HasSubstr("TOSA operator FFT2D"));
  EXPECT_THAT(Error(Seed(kTosa, {{"INT8", "FP8E5M2"}})), HasSubstr("TOSA type FP8E5M2"));
  EXPECT_THAT(Error(Seed(kTosa, {{"[4, 0,", "[4,"}})), HasSubstr("'indices': 15 bytes"));
  EXPECT_THAT(Error(Seed(kTosa, {{"[4, 0,", "[256, 0,"}})), HasSubstr("has 256"));
}

TEST(SharedFiles, SamplesLoadAsTheyAre) {
  if (!std::filesystem::exists("../shared/samples")) GTEST_SKIP();
  std::vector<std::string> found;
  for (const std::string& path : ExpandPath("../shared/samples")) {
    const LoadedFile file = LoadPath(path);
    found.push_back(absl::StrCat(file.dialect, " ", file.cases.size()));
    for (const LoadedCase& c : file.cases) EXPECT_EQ(Refusal(c.value.value()), "") << path;
  }
  EXPECT_THAT(found, ElementsAre("cann 8", "onnx-text 1", "tflite 1", "ort-web 3", "tosa 1"));
}

TEST(SharedFiles, NoPublicFileIsUnreadable) {
  if (!std::filesystem::exists("../shared/public")) GTEST_SKIP();
  for (const std::string& path : ExpandPath("../shared/public")) {
    EXPECT_EQ(LoadPath(path).status.message(), "") << path;
  }
}

}  // namespace
}  // namespace opdiff
