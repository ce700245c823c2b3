#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "checker/oracle.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum DType;
using enum Verdict;
using ::testing::HasSubstr;

Tensor Row(const std::vector<double>& values, DType dtype = kFloat32) {
  return Tensor::FromFloats(dtype, {1, 1, std::ssize(values)}, values);
}

Tensor Scalar(double value, DType dtype = kFloat32) {
  return Tensor::FromFloats(dtype, {}, {value});
}

Judgement Judged(const Case& c, Tensor output) {
  return Oracle(c).Judge({.outputs = {std::move(output)}});
}

Verdict VerdictOn(const Case& c, Tensor output) { return Judged(c, std::move(output)).verdict; }

Case Padded(Tensor x, double value = 0) {
  const Tensor fill = Scalar(value, x.dtype());
  return OneNode("Pad", {std::move(x), I64({6}, {0, 0, 1, 0, 0, 0}), fill}, {}, 19);
}

TEST(Fusions, APadOfZerosMayBeSkippedAsAConvolutionsOwnPaddingMay) {
  const Tensor w = Row({INFINITY, 1});
  for (const Case& x : {Padded(Row({2, 3})),
                        Then(Padded(Row({2, 3}, kFloat16)), "Cast", {}, {{"to", int64_t{1}}})}) {
    const Case c = Then(x, "Conv", {w});
    EXPECT_EQ(VerdictOn(c, Row({NAN, INFINITY})), kPass);
    EXPECT_EQ(VerdictOn(c, Row({2, INFINITY})), kPass);
    EXPECT_EQ(VerdictOn(c, Row({3, INFINITY})), kMismatch);
  }
  // Zeros in the data are no padding, and neither is another value.
  EXPECT_EQ(VerdictOn(Then(OneNode("Identity", {Row({0, 2})}), "Conv", {w}), Row({2})), kMismatch);
  EXPECT_EQ(VerdictOn(Then(Padded(Row({2}), 1), "Conv", {w}), Row({2})), kMismatch);
}

TEST(Fusions, AnInfiniteScaleMayBeFoldedIntoWeightsThatLieOnPadding) {
  const Case own = OneNode("Conv", {Row({2}), Row({1})}, {{"pads", Dims{1, 0}}});
  for (const Case& conv : {own, Then(Padded(Row({2})), "Conv", {Row({1})})}) {
    const Case c = Then(conv, "Mul", {Scalar(INFINITY)});
    EXPECT_EQ(VerdictOn(c, Row({NAN, INFINITY})), kPass);
    EXPECT_EQ(VerdictOn(c, Row({0, INFINITY})), kPass);
    EXPECT_EQ(VerdictOn(c, Row({1, INFINITY})), kMismatch);
    EXPECT_EQ(VerdictOn(c, Row({0, 2})), kMismatch);
  }
}

TEST(Fusions, APadThatChangesAPoolOrAnIntegerConvolutionMustNotBeSkipped) {
  const Attributes two = {{"kernel_shape", Dims{2}}};
  EXPECT_EQ(VerdictOn(Then(Padded(Row({-1})), "MaxPool", {}, two), Row({-1})), kMismatch);
  EXPECT_EQ(VerdictOn(Then(Padded(Row({4})), "AveragePool", {}, two), Row({4})), kMismatch);
  const auto integers = [](double fill) {
    return Then(Padded(Row({5}, kUint8), fill), "ConvInteger",
                {Row({1, 1}, kUint8), Scalar(3, kUint8)});
  };
  EXPECT_EQ(VerdictOn(integers(3), Row({2}, kInt32)), kPass);
  EXPECT_EQ(VerdictOn(integers(0), Row({2}, kInt32)), kMismatch);
}

// Adds a Quantize and a Dequantize.
Case Rounded(Case c, double scale, double zero_point = 0) {
  const std::string n = absl::StrCat(c.nodes.size());
  c.constants.push_back({"s" + n, Scalar(scale)});
  c.constants.push_back({"z" + n, Scalar(zero_point, kUint8)});
  c.nodes.push_back({"", "QuantizeLinear", {c.outputs[0].name, "s" + n, "z" + n}, {"q" + n}});
  c.nodes.push_back({"", "DequantizeLinear", {"q" + n, "s" + n, "z" + n}, {"d" + n}});
  c.outputs = {{"d" + n}};
  return c;
}

TEST(LossyRewrites, MergedRangesAreDisputedWithTheLoss) {
  const Case c = Rounded(Rounded(OneNode("Identity", {Row({1, 40})}), 2), 1);
  EXPECT_EQ(VerdictOn(c, Row({0, 40})), kPass);
  const Judgement merged = Judged(c, Row({1, 40}));
  EXPECT_EQ(merged.verdict, kDisputed);
  EXPECT_THAT(merged.question, HasSubstr("merge them"));
  EXPECT_THAT(merged.detail, HasSubstr("The loss is up to 1, where the largest true value is 40."));
  EXPECT_EQ(VerdictOn(c, Row({2, 40})), kMismatch);
  EXPECT_EQ(VerdictOn(c, Row({1, 41})), kMismatch);
  EXPECT_EQ(VerdictOn(Rounded(c, 0.5), Row({1, 40})), kDisputed);
}

TEST(LossyRewrites, QuantisedWeightsAreDisputedOnlyBetweenQuantisedValues) {
  // The step of the weights is 1, so 0.25 becomes 0.
  const Case x = Rounded(OneNode("Identity", {Row({0, 100})}), 1);
  const Case conv = Then(x, "Conv", {Row({255, 0.25})});
  EXPECT_EQ(VerdictOn(Rounded(conv, 1), Row({25})), kPass);
  EXPECT_EQ(VerdictOn(Rounded(conv, 1), Row({0})), kDisputed);
  EXPECT_EQ(VerdictOn(Rounded(conv, 1), Row({10})), kMismatch);
  EXPECT_EQ(VerdictOn(conv, Row({0})), kMismatch);

  const Case small = Rounded(Then(Rounded(OneNode("Identity", {Row({0, 2})}), 1), "Conv",
                                  {Row({255, 1}), F32({1}, {0.25})}),
                             0.25);
  EXPECT_EQ(VerdictOn(small, Row({2})), kDisputed);
  EXPECT_EQ(VerdictOn(small, Row({2.5})), kMismatch);
}

TEST(LossyRewrites, FourBitWeightsMayMeetEightBitActivations) {
  std::vector<double> a(16);
  a[0] = 127;
  a[1] = 10.25;
  std::vector<double> levels(16);
  levels[1] = 2;
  const Case c{.opsets = {{kOnnxDomain, 21}},
               .inputs = {{"a", F32({1, 16}, a)}},
               .constants = {{"levels", Tensor::FromFloats(kInt4, {16, 1}, levels)},
                             {"scale", F32({1, 1}, {1})}},
               .nodes = {{"",
                          "DequantizeLinear",
                          {"levels", "scale"},
                          {"w"},
                          {{"axis", int64_t{0}}, {"block_size", int64_t{16}}}},
                         {"", "MatMul", {"a", "w"}, {"y"}}},
               .outputs = {{"y"}}};
  EXPECT_EQ(VerdictOn(c, F32({1, 1}, {20.5})), kPass);
  EXPECT_EQ(VerdictOn(c, F32({1, 1}, {20})), kDisputed);
  EXPECT_EQ(VerdictOn(c, F32({1, 1}, {19})), kMismatch);
}

TEST(LossyRewrites, ASaturatedPairSumStaysAMismatch) {
  const Case x = Rounded(OneNode("Identity", {Row({255, 255})}), 1);
  const Case c = Rounded(Then(x, "Conv", {Row({127, 127})}), 256);
  EXPECT_EQ(VerdictOn(c, Row({32768})), kMismatch);
}

TEST(OversizedKernel, IsDisputedInEveryPoolAndByEitherDivisor) {
  Attributes attributes = {{"kernel_shape", Dims{3}}, {"strides", Dims{3}}};
  for (const char* op : {"MaxPool", "AveragePool", "LpPool"}) {
    EXPECT_EQ(VerdictOn(OneNode(op, {Row({6})}, attributes), Row({6})), kDisputed) << op;
    EXPECT_EQ(VerdictOn(OneNode(op, {Row({6})}, attributes), Row({2})), kMismatch) << op;
  }
  attributes["count_include_pad"] = int64_t{1};
  const Case c = OneNode("AveragePool", {Row({6})}, attributes, 11);
  for (const double y : {6, 2}) {
    EXPECT_THAT(Judged(c, Row({y})).question, HasSubstr("A kernel longer than the padded input"));
  }
  EXPECT_EQ(VerdictOn(c, Row({3})), kMismatch);
}

}  // namespace
}  // namespace opdiff
