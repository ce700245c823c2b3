// The narrow types in Cast, BitCast, the quantisation operators and operators that move data.
#include <cmath>

#include "ops/draw/case_builder.h"
#include "ops/evaluate.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum DType;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor Of(DType dtype, absl::Span<const double> values) {
  return Tensor::FromFloats(dtype, {std::ssize(values)}, values);
}

Case CastTo(DType to, const Tensor& x, Attributes attributes = {}, int opset = 0) {
  attributes["to"] = static_cast<int64_t>(to);
  return OneNode("Cast", {x}, std::move(attributes), opset);
}

// The legal values of each element of the output.
std::vector<std::string> Legal(const Case& c) {
  const Bounded y = Expected(c);
  std::vector<std::string> texts;
  for (int64_t i = 0; i < y.size(); ++i) texts.push_back(y.Describe(i));
  return texts;
}

const Attributes kOverflowing = {{"saturate", int64_t{0}}};

TEST(NarrowCast, RoundsToNearestEvenAndSaturatesUnlessToldNotTo) {
  const Tensor x = Of(kFloat32, {1.0625, 1.1875, 465, -INFINITY, NAN});
  EXPECT_THAT(Legal(CastTo(kFloat8E4M3FN, x)), ElementsAre("1", "1.25", "448", "-448", "nan"));
  EXPECT_THAT(Legal(CastTo(kFloat8E4M3FN, x, kOverflowing)),
              ElementsAre("1", "1.25", "nan", "nan", "nan"));
  EXPECT_THAT(Legal(CastTo(kFloat8E5M2, x, kOverflowing)),
              ElementsAre("1", "1.25", "448", "-inf", "nan"));
  EXPECT_THAT(Legal(CastTo(kFloat4E2M1, x)), ElementsAre("1", "1", "6", "-6", "[-6, 6]"));
}

TEST(NarrowCast, InfinityIsNanInTheFnuzTypesBeforeOpset24) {
  const Tensor x = Of(kFloat32, {INFINITY, 1000});
  EXPECT_THAT(Legal(CastTo(kFloat8E4M3FNUZ, x, {}, 23)), ElementsAre("nan", "240"));
  EXPECT_THAT(Legal(CastTo(kFloat8E4M3FNUZ, x, {}, 24)), ElementsAre("240", "240"));
}

TEST(NarrowCast, MayRoundByWayOfFloat32) {
  const Tensor x = Of(kFloat64, {1.0625 + 1e-12, 1.0625 + 1e-6, 464 + 1e-9});
  EXPECT_THAT(Legal(CastTo(kFloat8E4M3FN, x, kOverflowing)),
              ElementsAre("[1, 1.125]", "1.125", "448 or nan"));
}

TEST(NarrowCast, FollowsTheRoundModeOfE8M0) {
  const auto under = [](const char* mode) {
    return CastTo(kFloat8E8M0, Of(kFloat32, {1.25, 1.5, 3, 4}), {{"round_mode", mode}});
  };
  EXPECT_THAT(Legal(under("up")), ElementsAre("2", "2", "4", "4"));
  EXPECT_THAT(Legal(under("down")), ElementsAre("1", "1", "2", "4"));
  EXPECT_THAT(Legal(under("nearest")), ElementsAre("1", "2", "4", "4"));
  EXPECT_THAT(Refusal(under("even")), HasSubstr("round_mode is 'even'; expected up, down or"));
  EXPECT_THAT(Legal(CastTo(kFloat8E8M0, Of(kFloat32, {INFINITY}), kOverflowing)),
              ElementsAre("nan"));
}

TEST(NarrowCast, RoundsFloatsAndWrapsIntegersIntoFourBits) {
  EXPECT_THAT(Legal(CastTo(kInt4, Of(kFloat32, {2.5, -1.75, 9}))),
              ElementsAre("2", "-2", "[-8, 7]"));
  EXPECT_THAT(Legal(CastTo(kInt4, Of(kInt32, {9, -9}))), ElementsAre("-7", "7"));
  EXPECT_THAT(Legal(CastTo(kUint2, Of(kInt4, {-1, 6}))), ElementsAre("3", "2"));
}

TEST(NarrowCast, ConvertsValuesAndNotOrdinals) {
  const Tensor x = Of(kFloat8E4M3FN, {-1.75, 320});
  EXPECT_THAT(Legal(CastTo(kInt32, x)), ElementsAre("-1", "320"));
  EXPECT_THAT(Legal(CastTo(kFloat16, x)), ElementsAre("-1.75", "320"));
  EXPECT_THAT(Legal(OneNode("CastLike", {x, Tensor(kFloat4E2M1, {0})})), ElementsAre("-2", "6"));
  EXPECT_EQ(Refit(x, {kFloat8E4M3FNUZ, {2}}), Of(kFloat8E4M3FNUZ, {-1.75, 240}));
  EXPECT_EQ(Refit(x, {kInt8, {2}}), Of(kInt8, {-1, 127}));
}

TEST(NarrowTypes, AreMovedAndTested) {
  const Tensor x = Of(kFloat8E5M2, {-INFINITY, NAN, 3});
  EXPECT_THAT(Legal(OneNode("Pad", {x, I64({2}, {1, -1})})), ElementsAre("0", "-inf", "nan"));
  EXPECT_THAT(Legal(OneNode("IsNaN", {x})), ElementsAre("false", "true", "false"));
  EXPECT_THAT(Legal(OneNode("IsInf", {x})), ElementsAre("true", "false", "false"));
  EXPECT_THAT(Illegal(OneNode("Identity", {x}), {Of(kFloat8E5M2, {-INFINITY, NAN, 3.5})}),
              HasSubstr("3.5"));
  EXPECT_THAT(Refusal(OneNode("Neg", {x})), HasSubstr("is float8_e5m2; expected one of"));
}

TEST(NarrowTypes, AreAllDrawn) {
  Rng rng(1);
  DTypeSet drawn;
  for (int i = 0; i < 4000; ++i) {
    const Case c = GenerateSingle(*FindOperator(kOnnxDomain, "Transpose"), rng).value();
    drawn = drawn | DTypeSet{Expected(c).dtype()};
  }
  EXPECT_EQ(drawn, kEveryType);
}

TEST(BitCast, KeepsTheBits) {
  const auto to = [](DType dtype, const Tensor& x) {
    return OneNode("BitCast", {x}, {{"to", static_cast<int64_t>(dtype)}});
  };
  EXPECT_THAT(Legal(to(kUint16, Of(kFloat16, {1, -2, 0}))),
              ElementsAre("15360", "49152", "[0, 32768]"));
  EXPECT_THAT(Legal(to(kFloat4E2M1, Of(kInt4, {-1, 3}))), ElementsAre("-6", "1.5"));
  EXPECT_THAT(Refusal(to(kUint8, Of(kInt4, {1}))),
              HasSubstr("to is uint8; expected a type as wide as the input: int4, uint4, float4"));
}

TEST(NarrowQuantize, SaturatesToFourBitsInBlocks) {
  const Case c = OneNode(
      "QuantizeLinear",
      {F32({1, 3}, {5, 100, -100}), F32({1, 2}, {2, 4}), Of(kInt4, {1, 0}).Reshaped({1, 2})},
      {{"block_size", int64_t{2}}});
  EXPECT_THAT(Legal(c), ElementsAre("3", "7", "-8"));
}

TEST(NarrowQuantize, DoesNotRoundTheQuotientOfAFloatToAWholeNumber) {
  const std::vector<std::optional<Tensor>> inputs = {Of(kFloat32, {0.75, 1000}), F32({}, {2}),
                                                     Of(kFloat8E4M3FN, {1})};
  EXPECT_THAT(Legal(OneNode("QuantizeLinear", inputs)), ElementsAre("1.375", "448"));
  EXPECT_THAT(Legal(OneNode("QuantizeLinear", inputs, kOverflowing)), ElementsAre("1.375", "nan"));
}

TEST(NarrowQuantize, TakesScalesInE8M0OnlyWithAnOutputType) {
  const std::vector<std::optional<Tensor>> inputs = {Of(kFloat4E2M1, {-6, 1.5}),
                                                     Of(kFloat8E8M0, {0.25})};
  EXPECT_THAT(Legal(OneNode("DequantizeLinear", inputs, {{"output_dtype", int64_t{1}}})),
              ElementsAre("-1.5", "0.375"));
  EXPECT_THAT(Refusal(OneNode("DequantizeLinear", inputs)), HasSubstr("would be float8_e8m0fnu"));
}

TEST(NarrowQuantize, OnlyTheLeastScaleInE8M0MayBeFlushed) {
  const auto scaled = [](double scale) {
    return OneNode("QuantizeLinear", {F32({}, {0}), Of(kFloat8E8M0, {scale})},
                   {{"precision", static_cast<int64_t>(kFloat64)}});
  };
  EXPECT_THAT(Legal(scaled(0x1p-127)), ElementsAre("[0, 255]"));
  EXPECT_THAT(Legal(scaled(0x1p-126)), ElementsAre("0"));
}

// A fused pool computes round(0.5 + 1), where the three nodes give round(0.5) + 1.
TEST(FusedQuantize, MayAddTheZeroPointBeforeItRoundsATie) {
  const auto pooled = [](double level, double zero_point) {
    const Case real = OneNode("DequantizeLinear",
                              {Of(kUint8, {level}).Reshaped({1, 1, 1}), F32({}, {0.5})}, {}, 19);
    return Then(Then(real, "AveragePool", {}, {{"kernel_shape", Dims{1}}}), "QuantizeLinear",
                {F32({}, {1}), Of(kUint8, {zero_point})});
  };
  EXPECT_THAT(Legal(pooled(1, 1)), ElementsAre("[1, 2]"));
  EXPECT_THAT(Legal(pooled(1, 2)), ElementsAre("2"));
  EXPECT_THAT(Legal(pooled(2, 1)), ElementsAre("2"));
  // With nothing to fuse, the text's order holds.
  EXPECT_THAT(Legal(OneNode("QuantizeLinear", {F32({}, {0.5}), F32({}, {1}), Of(kUint8, {1})})),
              ElementsAre("1"));
}

}  // namespace
}  // namespace opdiff
