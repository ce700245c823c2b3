#include <cmath>

#include "backends/registry.h"
#include "ops/draw/case_builder.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum Outcome::Kind;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Ints = std::vector<int64_t>;

// One worker serves every test, since loading libtorch takes longer than they do.
Backend& Torch() {
  static const std::unique_ptr<Backend> torch = MakeBackend("torch").value();
  return *torch;
}

Outcome Answer(const Case& c) { return Torch().Run({c}, {})[0]; }

TEST(Torch, DescribesItself) {
  EXPECT_EQ(Torch().info().family, "torch");
  EXPECT_THAT(Torch().info().version, testing::StartsWith("2."));
}

TEST(Torch, CarriesEveryTypeAndShape) {
  for (const DType dtype : kOrdinaryTypes.List()) {
    for (const Tensor& x : {Tensor::FromFloats(dtype, {3}, {1, 0, 3}), Tensor(dtype, {2, 0}),
                            Tensor::FromFloats(dtype, {}, {1})}) {
      const Outcome outcome = Answer(OneNode("Identity", {x}));
      EXPECT_THAT(outcome.outputs, ElementsAre(x)) << outcome.detail;
    }
  }
}

// PyTorch has defects, but only at edges: a wrong mapping fails far more often.
TEST(Torch, PassesGeneratedCases) {
  int covered = 0;
  for (const Operator& op : Operators()) {
    Rng rng(3);
    std::vector<Case> cases;
    for (int i = 0; i < CaseCount(100); ++i) cases.push_back(GenerateSingle(op, rng).value());
    const std::vector<Outcome> outcomes = Torch().Run(cases, {});
    int passed = 0;
    std::vector<std::string> failures;
    for (size_t i = 0; i < cases.size(); ++i) {
      const Outcome::Kind kind = outcomes[i].kind;
      const std::vector<Tensor>& outputs = outcomes[i].outputs;
      const std::string& detail = outcomes[i].detail;
      ASSERT_THAT(detail, Not(AnyOf(HasSubstr("calls ATen wrongly"), HasSubstr("invalid node"))))
          << ToString(cases[i]);
      if (kind == kUnsupported) continue;
      const std::string failure = kind == kOutputs ? Illegal(cases[i], outputs) : detail;
      if (failure.empty()) {
        ++passed;
      } else {
        failures.push_back(absl::StrCat(failure, "\n", ToString(cases[i])));
      }
    }
    EXPECT_LE(failures.size() * 5, passed) << failures.front();
    covered += passed > 0 ? 1 : 0;
  }
  EXPECT_GE(covered, 105);
}

TEST(Torch, DeclinesWhatPyTorchDoesNotPromise) {
  const Tensor row = F32({1, 1, 2}, {1, 2});
  const std::pair<Case, const char*> declined[] = {
      {OneNode("Relu", {Tensor(DType::kFloat32, {1})}, {{"axis", int64_t{0}}}), "invalid node"},
      {OneNode("Sign", {F32({1}, {NAN})}), "sign of NaN"},
      {OneNode("ReduceMax", {F32({0}, {})}), "non-zero size"},
      {OneNode("Reshape", {row, I64({1}, {3})}), "invalid node"},
      {OneNode("Add", {Tensor(DType::kUint32, {1}), Tensor(DType::kUint32, {1})}),
       "not implemented for 'UInt32'"},
      {OneNode("AveragePool", {row}, {{"kernel_shape", Ints{2}}, {"pads", Ints{1, 0}}}),
       "both ends alike"},
      {OneNode("Resize", {row, std::nullopt, F32({3}, {1, 1, 0.5})}), "round_prefer_floor"},
      {OneNode("GridSample", {F32({1, 1, 1, 1, 1}, {1}), F32({1, 1, 1, 1, 3}, {0, 0, 0})},
               {{"mode", "cubic"}}),
       "only supports 4D input"},
  };
  for (const auto& [c, reason] : declined) {
    const Outcome outcome = Answer(c);
    EXPECT_EQ(outcome.kind, kUnsupported) << ToString(c);
    EXPECT_THAT(outcome.detail, HasSubstr(reason));
  }
}

// The pinned release's pixel_unshuffle returns an empty input as it is.
TEST(Torch, ReturnsTheShapeThatAtenGave) {
  const Tensor x = F32({1, 1, 0, 2}, {});
  const Case c = OneNode("SpaceToDepth", {x}, {{"blocksize", int64_t{2}}});
  EXPECT_EQ(Expected(c).dims(), (Dims{1, 4, 0, 1}));
  EXPECT_THAT(Answer(c).outputs, ElementsAre(x));
}

TEST(Torch, RunsAGraphWithAnOperatorThatItLowers) {
  Case c = OneNode("tflite.FillFrom", {F32({3}, {-1, 2, 3})}, {{"idx", int64_t{1}}, {"val", 7.0F}});
  c.opsets[kOnnxDomain] = 19;
  c.nodes.push_back({kOnnxDomain, "Relu", {"y0"}, {"z"}});
  c.outputs = {{"z"}};
  const Outcome outcome = Answer(c);
  EXPECT_THAT(outcome.outputs, ElementsAre(F32({3}, {0, 7, 7}))) << outcome.detail;
}

}  // namespace
}  // namespace opdiff
