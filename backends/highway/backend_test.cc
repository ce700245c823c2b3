#include "backends/highway/backend.h"

#include "backends/highway/kernel.h"
#include "backends/names.h"
#include "ops/draw/case_builder.h"
#include "ops/evaluate.h"
#include "ops/testing/cases.h"
#include "ops/testing/hostile.h"

namespace opdiff {
namespace {

class Highway : public testing::TestWithParam<const Operator*> {};

std::vector<const Operator*> OperatorsWithKernels() {
  std::vector<const Operator*> ops = EveryOperator();
  std::erase_if(ops, [](const Operator* op) { return !HasKernel(op->domain, op->name); });
  return ops;
}

INSTANTIATE_TEST_SUITE_P(Every, Highway, testing::ValuesIn(OperatorsWithKernels()),
                         OperatorTestName);

TEST(HighwayKernels, CoverMostOperatorsAndDeclineTheRest) {
  EXPECT_GE(OperatorsWithKernels().size(), 170);
  const Case c = OneNode("Det", {F32({1, 1}, {2})});
  EXPECT_EQ(MakeHighwayBackend(kHighwayBackend).value()->Run({c}, {})[0].kind,
            Outcome::Kind::kUnsupported);
}

TEST_P(Highway, EveryTargetIsWithinTheOracle) {
  Rng rng(2);
  for (const std::string& name : HighwayTargetNames()) {
    const std::unique_ptr<Backend> backend = MakeHighwayBackend(name).value();
    for (int i = 0; i < CaseCount(150); ++i) {
      const Case c = GenerateSingle(*GetParam(), rng).value();
      const Outcome outcome = backend->Run({c}, {})[0];
      ASSERT_EQ(outcome.detail, "") << name << "\n" << ToString(c);
      ASSERT_EQ(Illegal(c, outcome.outputs), "") << name << "\n" << ToString(c);
    }
  }
}

TEST_P(Highway, ValidCasesThatNoGeneratorDrawsAreWithinTheOracle) {
  Rng rng(3);
  const std::vector<std::string> names = HighwayTargetNames();
  for (int i = 0; i < CaseCount(200); ++i) {
    const Case c = WithHostileOperands(GenerateSingle(*GetParam(), rng).value(), rng);
    if (!Evaluate(c, nullptr, kGenerationBudget).ok()) continue;
    const std::string& name = rng.Pick(names);
    const Outcome outcome = MakeHighwayBackend(name).value()->Run({c}, {})[0];
    ASSERT_EQ(outcome.detail, "") << name << "\n" << ToString(c);
    ASSERT_EQ(Illegal(c, outcome.outputs), "") << name << "\n" << ToString(c);
  }
}

// The last run reads what a run on zeros has prepared.
TEST_P(Highway, APreparedModelIsWithinTheOracleOnEachFeed) {
  Rng rng(4);
  const std::vector<std::string> names = HighwayTargetNames();
  for (int i = 0; i < CaseCount(100); ++i) {
    Case c = GenerateSingle(*GetParam(), rng).value();
    while (c.inputs.size() > 1) {
      c.constants.push_back(c.inputs.back());
      c.inputs.pop_back();
    }
    c.session = {.earlier_feeds = {c.inputs, c.inputs}, .reuse_memory = true};
    for (NamedTensor& input : c.session.earlier_feeds[0]) input.tensor.SetZeros();
    const std::string& name = rng.Pick(names);
    const Outcome outcome = MakeHighwayBackend(name).value()->Run({c}, {})[0];
    ASSERT_EQ(Illegal(c, outcome.outputs), "") << name << "\n" << ToString(c);
    ASSERT_EQ(outcome.earlier.at(1).outputs, outcome.outputs) << name << "\n" << ToString(c);
  }
}

TEST(HighwaySession, KeepsNothingOfAnEarlierFeed) {
  const auto scalar = [](int64_t value) { return Tensor::FromInts(DType::kUint8, {}, {value}); };
  const Tensor ones = Tensor::FromInts(DType::kUint8, {1, 2}, {1, 1});
  Case c = OneNode("MatMulInteger", {ones, Tensor::FromInts(DType::kUint8, {2, 1}, {130, 140}),
                                     scalar(0), scalar(128)});
  c.constants = {c.inputs[1]};
  c.inputs.erase(c.inputs.begin() + 1);
  c.session.earlier_feeds = {c.inputs};
  c.inputs[1].tensor = scalar(2);
  c.inputs[2].tensor = scalar(0);
  for (const std::string& name : HighwayTargetNames()) {
    const Outcome outcome = MakeHighwayBackend(name).value()->Run({c}, {})[0];
    EXPECT_EQ(outcome.earlier.at(0).outputs.at(0).Int(0), 14) << name;
    EXPECT_EQ(outcome.outputs.at(0).Int(0), -270) << name;
  }
}

// Counting the taps of these windows would take weeks.
TEST(HighwayPool, AnEmptyBatchIsNoWorkWhateverTheKernel) {
  const Tensor x(DType::kFloat32, {0, 1, 1 << 20});
  const Case c =
      OneNode("AveragePool", {x}, {{"kernel_shape", Dims{INT32_MAX}}, {"auto_pad", "SAME_UPPER"}});
  EXPECT_THAT(MakeHighwayBackend(kHighwayBackend).value()->Run({c}, {})[0].outputs,
              testing::ElementsAre(x));
}

TEST(HighwayCast, BelowTheRangeOfE8M0IsNanUnlessItSaturates) {
  const Tensor x = Tensor::FromFloats(DType::kFloat64, {3}, {1e-300, 1e-40, 0x1p-127});
  const auto bits = [&](int64_t saturate) {
    const Case c = OneNode(
        "Cast", {x}, {{"to", static_cast<int64_t>(DType::kFloat8E8M0)}, {"saturate", saturate}});
    return std::string(
        MakeHighwayBackend(kHighwayBackend).value()->Run({c}, {})[0].outputs.at(0).bytes());
  };
  EXPECT_THAT(bits(0), testing::ElementsAre('\xff', '\xff', 0));
  EXPECT_THAT(bits(1), testing::ElementsAre(0, 0, 0));
}

// No generator draws this version.
TEST(HighwayGroupNormalization, ScalesEachGroupInOpset18) {
  const Case c =
      OneNode("GroupNormalization", {F32({1, 4}, {1, 3, 8, 4}), F32({2}, {2, 3}), F32({2}, {0, 1})},
              {{"num_groups", int64_t{2}}, {"epsilon", 0.0F}}, 18);
  EXPECT_THAT(MakeHighwayBackend(kHighwayBackend).value()->Run({c}, {})[0].outputs,
              testing::ElementsAre(F32({1, 4}, {-2, 2, 4, -2})));
}

TEST(HighwayNames, IncludeThePortableTargetAndNoOthers) {
  EXPECT_THAT(HighwayTargetNames(), testing::Contains("highway:emu128"));
  EXPECT_THAT(MakeHighwayBackend("highway:z80").status().message(),
              testing::HasSubstr("does not run highway:z80"));
}

}  // namespace
}  // namespace opdiff
