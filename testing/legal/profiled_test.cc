#include "testing/legal/profiled.h"

#include <cmath>
#include <string>
#include <vector>

#include "checker/opinions.h"
#include "gtest/gtest.h"
#include "testing/legal/survey.h"

namespace opdiff::legal {
namespace {

// Half are drawn from the operators that sum.
const std::vector<Oracle>& Cases() {
  static const std::vector<Oracle> oracles = [] {
    CaseStream any(*SelectOperators({}), 1);
    CaseStream sums(*SelectOperators({"matmul", "conv", "reduce", "norm", "Add", "Mul"}), 1);
    std::vector<Oracle> drawn;
    for (int i = 0; i < 400; ++i) {
      drawn.emplace_back(any.Next());
      drawn.emplace_back(sums.Next());
    }
    return drawn;
  }();
  return oracles;
}

// Makes the first element of a float output half as large again. False if that is no gross error.
bool Spoil(Outcome& outcome) {
  if (outcome.outputs.empty()) return false;
  Tensor& y = outcome.outputs[0];
  if (!IsFloat(y.dtype()) || y.size() == 0 || !std::isnormal(y.Float(0))) return false;
  y.SetFloat(0, y.Float(0) * 1.5);
  return true;
}

TEST(Profile, AllowsANarrowSumInOneNodeAndAWideOneInTheNext) {
  const Tensor x = Tensor::FromFloats(DType::kFloat32, {2}, {-0.94918597, 0.5091271});
  const Oracle oracle(
      {.opsets = {{"", 16}, {"cann", 1}},
       .inputs = {{"x", x}},
       .nodes = {{"", "MeanVarianceNormalization", {"x"}, {"y"}, {{"axes", Dims{0}}}},
                 {"cann",
                  "LayerNorm",
                  {"y", "x", "x"},
                  {"z", "mean", "variance"},
                  {{"begin_norm_axis", int64_t{-1}}}}},
       .outputs = {{"z"}, {"mean"}, {"variance"}}});
  const std::unique_ptr<Backend> backend = MakeProfiledBackend(Profiles()[0]);
  const Opinion opinion = Consult({&oracle, 1}, {backend.get()})[0].at(0);
  EXPECT_GT(std::fabs(opinion.outcome.outputs.at(1).Float(0)), 5e-5);
  EXPECT_FALSE(IsFailure(opinion.judgement.verdict)) << opinion.judgement.detail;
}

class ProfiledTest : public testing::TestWithParam<size_t> {};

TEST_P(ProfiledTest, PassesOnlyIfDeclaredAndAGrossFaultIsStillFound) {
  const Profile& profile = Profiles()[GetParam()];
  const std::unique_ptr<Backend> backend = MakeProfiledBackend(profile);
  size_t ran = 0;
  size_t passed = 0;
  int undeclared = 0;
  int spoiled = 0;
  int found = 0;
  for (const Oracle& oracle : Cases()) {
    Opinion opinion = Consult({&oracle, 1}, {backend.get()})[0].at(0);
    EXPECT_FALSE(IsFailure(opinion.judgement.verdict)) << opinion.judgement.detail << "\n"
                                                       << ToString(oracle.subject());
    ran += opinion.judgement.verdict != Verdict::kUnsupported ? 1 : 0;
    passed += opinion.judgement.verdict == Verdict::kPass ? 1 : 0;
    undeclared += oracle.Judge(opinion.outcome).verdict == Verdict::kMismatch ? 1 : 0;
    if (!Spoil(opinion.outcome)) continue;
    ++spoiled;
    const Judgement judgement = oracle.JudgeUnder(profile.precision, opinion.outcome);
    found += judgement.verdict == Verdict::kMismatch ? 1 : 0;
  }
  EXPECT_GT(ran, Cases().size() * 0.85);
  EXPECT_GT(passed, ran * 0.98);
  EXPECT_GE(undeclared, 10);
  EXPECT_GT(spoiled, 200);
  EXPECT_GT(found, spoiled * 0.7);
}

INSTANTIATE_TEST_SUITE_P(, ProfiledTest, testing::Range(size_t{0}, Profiles().size()));

}  // namespace
}  // namespace opdiff::legal
