#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/registry.h"
#include "backends/testing/sessions.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum Outcome::Kind;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Ints = std::vector<int64_t>;

Case Graph(std::vector<Node> nodes, Tensor x, std::vector<NamedTensor> constants = {},
           int opset = 19) {
  Case c{.opsets = {{kOnnxDomain, opset}},
         .inputs = {{"x", std::move(x)}},
         .constants = std::move(constants),
         .nodes = std::move(nodes),
         .outputs = {{"y"}}};
  for (const Node& node : c.nodes) c.opsets.try_emplace(node.domain, 1);
  return c;
}

Case Unary(std::string op, Tensor x, Attributes attributes = {}, int opset = 19) {
  return Graph({{"", std::move(op), {"x"}, {"y"}, std::move(attributes)}}, std::move(x), {}, opset);
}

class Ort : public testing::Test {
 protected:
  Outcome Run(const Case& c, const RunOptions& options = {}) { return ort_->Run({c}, options)[0]; }

  std::unique_ptr<Backend> ort_ = MakeBackend("ort").value();
};

TEST_F(Ort, DescribesItself) {
  EXPECT_EQ(ort_->info().family, "ort");
  EXPECT_THAT(ort_->info().version, testing::StartsWith("1."));
  EXPECT_THAT(ort_->info().passes, testing::IsSupersetOf({"Pad_Fusion", "ConstantFolding"}));
}

// The pinned release leaves this output unwritten.
TEST_F(Ort, AnOutputWithoutAValueIsAnErrorAndNoGap) {
  const Case c =
      Graph({{kMicrosoftDomain, "SkipLayerNormalization", {"x", "x", "gamma"}, {"out", "y"}}},
            F32({1, 1, 2}, {1, 2}), {{"gamma", F32({2}, {1, 1})}});
  const Outcome outcome = Run(c);
  EXPECT_EQ(outcome.kind, kRejected);
  EXPECT_THAT(outcome.detail, HasSubstr("no value"));
}

// The pinned release has each of these faults.
TEST_F(Ort, AFaultWithMemoryShowsTheFills) {
  const Case unwritten = OneNode("MatMul", {F32({2, 0}, {}), F32({0}, {})}, {}, 13);
  EXPECT_EQ(Run(unwritten).outputs.at(0).bytes().substr(4), "ZZZZ");
  EXPECT_EQ(Run(unwritten, {.fresh_fill = 'a'}).outputs.at(0).bytes().substr(4), "aaaa");

  const Case outside = OneNode(
      "GridSample", {F32({1, 1, 1, 1}, {3}), F32({1, 1, 1, 2}, {0, 0})},
      {{"mode", "cubic"}, {"padding_mode", "reflection"}, {"align_corners", int64_t{1}}}, 20);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(std::isnan(Run(outside).outputs.at(0).Float(0)));
  EXPECT_EQ(Run(outside, {.border_fill = 0}).outputs.at(0).Float(0), 3);
}

TEST_F(Ort, ACrashHasItsTopFrames) {
  const Outcome outcome = Run(OneNode("TopK", {F32({0, 1}, {}), I64({1}, {1})}, {}, 13, 2));
  EXPECT_THAT(outcome.detail, testing::StartsWith("killed by SIGFPE\n\n    #0 onnxruntime::"));
}

TEST_F(Ort, CarriesEveryTypeAndShape) {
  for (const DType dtype : kOrdinaryTypes.List()) {
    for (const Tensor& x : {Tensor::FromFloats(dtype, {3}, {1, 0, 3}), Tensor(dtype, {2, 0}),
                            Tensor::FromFloats(dtype, {}, {1})}) {
      const Outcome outcome = Run(Unary("Identity", x));
      EXPECT_THAT(outcome.outputs, ElementsAre(x)) << outcome.detail;
    }
  }
}

TEST_F(Ort, CarriesNarrowTypesBothWays) {
  for (const DType dtype :
       {DType::kInt4, DType::kUint4, DType::kInt2, DType::kUint2, DType::kFloat8E4M3FN}) {
    const Tensor wide = F32({3}, {1, 0, 1});
    const Tensor narrow = Tensor::FromFloats(dtype, {3}, {1, 0, 1});
    for (const auto& [from, to] : {std::pair(wide, narrow), std::pair(narrow, wide)}) {
      const Outcome outcome =
          Run(Unary("Cast", from, {{"to", static_cast<int64_t>(to.dtype())}}, 25));
      EXPECT_THAT(outcome.outputs, ElementsAre(to)) << outcome.detail;
    }
  }
}

TEST_F(Ort, ReturnsInputsAndConstantsThatAreOutputs) {
  Case c = Graph({}, F32({1}, {2}), {{"y", F32({1}, {3})}});
  c.outputs = {{"y"}, {"x"}};
  const Outcome outcome = Run(c);
  EXPECT_THAT(outcome.outputs, ElementsAre(F32({1}, {3}), F32({1}, {2}))) << outcome.detail;
}

TEST_F(Ort, RunsEveryOpset) {
  for (int opset = kOldestOnnxOpset; opset <= NewestOnnxOpset(); ++opset) {
    const Outcome outcome = Run(Unary("Neg", F32({1}, {2}), {}, opset));
    EXPECT_THAT(outcome.outputs, ElementsAre(F32({1}, {-2}))) << opset << outcome.detail;
  }
}

TEST_F(Ort, RunsAForeignOperatorByItsLowering) {
  const Case c =
      OneNode("tflite.FillFrom", {F32({3}, {1, 2, 3})}, {{"idx", int64_t{1}}, {"val", 7.0F}});
  EXPECT_THAT(Run(c).outputs, ElementsAre(F32({3}, {1, 7, 7})));
}

TEST_F(Ort, SaysWhatItLacks) {
  const Tensor x = F32({1}, {1});
  for (const Case& c : {
           Unary("Tan", Tensor(DType::kFloat64, {1})),
           Unary("Cast", x, {{"to", int64_t{8}}}),
           Unary("MaxPool", Tensor(DType::kFloat32, Dims(6, 1)), {{"kernel_shape", Ints(4, 1)}}),
           Graph({{"", "SequenceConstruct", {"x"}, {"y"}}}, x),
           Graph({{"example", "Unknown", {"x"}, {"y"}}}, x),
       }) {
    const Outcome outcome = Run(c);
    EXPECT_EQ(outcome.kind, kUnsupported) << ToString(c) << outcome.detail;
  }
}

TEST_F(Ort, RejectsAnInvalidCaseWithoutItsBuildFolder) {
  Case c = Graph({{"", "Reshape", {"x", "shape"}, {"y"}}}, F32({2}, {1, 2}));
  c.inputs.push_back({"shape", I64({1}, {3})});
  const Outcome outcome = Run(c);
  EXPECT_EQ(outcome.kind, kRejected);
  EXPECT_THAT(outcome.detail, HasSubstr("cannot be reshaped"));
  EXPECT_THAT(outcome.detail, Not(HasSubstr("/core/")));
}

// The pinned release folds zero padding into MaxPool, which then ignores it.
TEST_F(Ort, VariesItsOptimiser) {
  const Case c = Graph({{"", "Pad", {"x", "pads"}, {"p"}},
                        {"", "MaxPool", {"p"}, {"y"}, {{"kernel_shape", Ints{2}}}}},
                       F32({1, 1, 1}, {-5}), {{"pads", I64({6}, {0, 0, 1, 0, 0, 0})}});
  const auto right = ElementsAre(F32({1, 1, 1}, {0}));
  EXPECT_THAT(Run(c).outputs, ElementsAre(F32({1, 1, 1}, {-5})));
  EXPECT_THAT(Run(c, {.disabled_passes = {"ConstantFolding"}}).outputs, Not(right));
  EXPECT_THAT(Run(c, {.disabled_passes = {"ConstantFolding", "Pad_Fusion"}}).outputs, right);
  EXPECT_THAT(Run(c, {.optimization = Optimization::kNone}).outputs, right);
  EXPECT_THAT(MakeBackend("ort:noopt").value()->Run({c}, {})[0].outputs, right);
}

TEST_F(Ort, RunsContinuedCasesAsOneSession) {
  Case c = Graph({{"", "Reshape", {"x", "pairs"}, {"y"}}}, {}, {{"pairs", I64({2}, {-1, 2})}});
  c.session = {.threads = kSeveralThreads, .reuse_memory = true};
  const std::vector<Case> cases = Continued(
      c, {F32({2}, {1, 2}), F32({4}, {3, 4, 5, 6}), F32({3}, {1, 2, 3}), F32({2}, {7, 8})});
  const std::vector<Outcome> outcomes = ort_->Run(cases, {});
  EXPECT_THAT(outcomes[0].outputs, ElementsAre(F32({1, 2}, {1, 2})));
  EXPECT_THAT(outcomes[1].outputs, ElementsAre(F32({2, 2}, {3, 4, 5, 6})));
  EXPECT_THAT(outcomes[2].detail, HasSubstr("cannot be reshaped"));
  EXPECT_THAT(outcomes[3].outputs, ElementsAre(F32({1, 2}, {7, 8})));
}

// The generator's state lasts from one run of a session to the next.
TEST_F(Ort, LoadsTheModelOnceForAllFeeds) {
  const Tensor x(DType::kFloat32, {4});
  const Case c = Unary("RandomUniformLike", x, {{"seed", 1.0F}});
  const std::vector<Outcome> outcomes = ort_->Run(Continued(c, {x, x}), {});
  EXPECT_EQ(outcomes[0].outputs, Run(c).outputs);
  EXPECT_EQ(outcomes[1].kind, kOutputs);
  EXPECT_NE(outcomes[1].outputs, outcomes[0].outputs);
}

// The pinned release lets the processor trap on this quotient.
TEST_F(Ort, ACrashInTheMiddleFeedSparesTheFeedsBeforeIt) {
  const Case c = Graph({{"", "Div", {"x", "by"}, {"y"}}}, {}, {{"by", I64({1}, {-1})}});
  const Tensor least = I64({1}, {std::numeric_limits<int64_t>::min()});
  std::vector<Case> cases = Continued(c, {I64({1}, {5}), least, I64({1}, {6})});
  cases.push_back(cases[0]);
  const std::vector<Outcome> outcomes = ort_->Run(cases, {});
  EXPECT_THAT(outcomes[0].outputs, ElementsAre(I64({1}, {-5})));
  EXPECT_EQ(outcomes[1].kind, kCrash);
  EXPECT_EQ(outcomes[2].kind, kCrash);
  EXPECT_EQ(outcomes[3].outputs, outcomes[0].outputs);
}

TEST_F(Ort, GivesFeaturesThatTellFusionsApart) {
  const Case conv = Graph({{"", "Conv", {"x", "w"}, {"t"}}, {"", "Relu", {"t"}, {"y"}}},
                          F32({1, 1, 2}, {1, -2}), {{"w", F32({1, 1, 1}, {3})}});
  const Case gemm = Graph({{"", "MatMul", {"x", "w"}, {"t"}}, {"", "Add", {"t", "b"}, {"y"}}},
                          F32({1, 1}, {1}), {{"w", F32({1, 1}, {3})}, {"b", F32({1}, {2})}});
  const RunOptions wanted = {.want_features = true};
  const Outcome fused = Run(conv, wanted);
  EXPECT_THAT(fused.outputs, ElementsAre(F32({1, 1, 2}, {3, 0})));
  EXPECT_THAT(fused.features, Not(testing::IsEmpty()));
  EXPECT_THAT(Run(gemm, wanted).features, Not(testing::IsSubsetOf(fused.features)));
  EXPECT_THAT(Run(conv).features, testing::IsEmpty());
  EXPECT_EQ(MakeBackend("ort").value()->Run({conv}, wanted)[0].features, fused.features);
}

}  // namespace
}  // namespace opdiff
