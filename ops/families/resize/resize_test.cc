#include <cmath>

#include "ops/draw/case_builder.h"
#include "ops/evaluate.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using testing::HasSubstr;

constexpr char kTransform[] = "coordinate_transformation_mode";

Tensor Row(absl::Span<const double> values) { return F32({std::ssize(values)}, values); }

Tensor Ramp(Dims dims) {
  Tensor ramp(DType::kFloat32, std::move(dims));
  for (int64_t i = 0; i < ramp.size(); ++i) ramp.SetFloat(i, i);
  return ramp;
}

Case Scaled(const Tensor& x, absl::Span<const double> scales, Attributes attributes = {}) {
  return OneNode("Resize", {x, std::nullopt, Row(scales)}, std::move(attributes));
}

Case Sized(const Tensor& x, absl::Span<const int64_t> sizes, Attributes attributes = {},
           const std::optional<Tensor>& roi = std::nullopt) {
  return OneNode("Resize", {x, roi, std::nullopt, I64({std::ssize(sizes)}, sizes)},
                 std::move(attributes));
}

// The answer under the other reading of the first question that a case raises.
Tensor Otherwise(const Case& c) {
  Readings readings;
  EXPECT_TRUE(Evaluate(c, &readings).ok());
  readings.other = {readings.raised.at(0)};
  return Evaluate(c, &readings)->Find(c.outputs[0].name)->nominal();
}

void ExpectOnly(const Case& c, const Tensor& y) {
  const Bounded expected = Expected(c);
  EXPECT_EQ(expected.nominal(), y);
  EXPECT_TRUE(expected.Determined());
}

TEST(Resize, ExactTiesFollowTheNearestMode) {
  const auto doubled = [](const char* mode) {
    return Scaled(Ramp({3}), {2}, {{kTransform, "asymmetric"}, {"nearest_mode", mode}});
  };
  ExpectOnly(doubled("round_prefer_floor"), Row({0, 0, 1, 1, 2, 2}));
  ExpectOnly(doubled("floor"), Row({0, 0, 1, 1, 2, 2}));
  ExpectOnly(doubled("round_prefer_ceil"), Row({0, 1, 1, 2, 2, 2}));
  ExpectOnly(doubled("ceil"), Row({0, 1, 1, 2, 2, 2}));
  ExpectOnly(OneNode("Upsample", {Ramp({2}), Row({3})}), Row({0, 0, 0, 1, 1, 1}));
}

TEST(Resize, ACoordinateWithinRoundingOfAStepAllowsEitherPixel) {
  // 0.5 / (1 / 14) - 0.5 is 6.5, and just under it in float32.
  const Case c = Sized(Ramp({14}), {1}, {{"nearest_mode", "round_prefer_ceil"}});
  EXPECT_EQ(Expected(c).nominal(), Row({7}));
  EXPECT_EQ(Illegal(c, {Row({6})}), "");
  EXPECT_NE(Illegal(c, {Row({8})}), "");
}

TEST(Resize, LinearIsExactOnDyadicData) {
  const auto linear = [](const char* transform, int64_t size) {
    return Sized(Row({0, 4}), {size}, {{"mode", "linear"}, {kTransform, transform}});
  };
  ExpectOnly(linear("half_pixel", 4), Row({0, 1, 3, 4}));
  ExpectOnly(linear("asymmetric", 4), Row({0, 2, 4, 4}));
  ExpectOnly(linear("align_corners", 5), Row({0, 1, 2, 3, 4}));
  ExpectOnly(linear("half_pixel", 1), Row({2}));
  ExpectOnly(linear("pytorch_half_pixel", 1), Row({0}));
}

TEST(Resize, LinearAllowsTheDifferenceFormButNotASmallError) {
  const float a = 1000.1F;
  const float b = 0.001F;
  const Case c = Sized(Row({a, b}), {32}, {{"mode", "linear"}, {kTransform, "asymmetric"}});
  Tensor y(DType::kFloat32, {32});
  for (int i = 0; i < 32; ++i) y.SetFloat(i, i < 16 ? a + (i / 16.0F) * (b - a) : b);
  EXPECT_EQ(Illegal(c, {y}), "");
  y.SetFloat(15, y.Float(15) * (1 + 1e-5));
  EXPECT_NE(Illegal(c, {y}), "");
}

TEST(Resize, CoordinatesMayMixPrecisions) {
  const Case symmetric =
      Sized(Row({8, 0, 0}), {1}, {{"mode", "linear"}, {kTransform, "half_pixel_symmetric"}});
  // With the scale in float32, the coordinate falls just short of 1.
  const double x = 0.5 / (1.0F / 3) - 0.5;
  EXPECT_EQ(Illegal(symmetric, {Row({8 * (1 - x)})}), "");

  const float start = -0.0018612798F;
  const Case crop = Sized(Ramp({4}), {12}, {{"mode", "linear"}, {kTransform, "tf_crop_and_resize"}},
                          Row({start, 0.75}));
  Tensor y = Expected(crop).nominal();
  y.SetFloat(11, start * 3 + 11 * (0.75F - start) * 3 / 11);
  EXPECT_EQ(Illegal(crop, {y}), "");
}

TEST(Resize, CubicRepeatsOrExcludesTheEdge) {
  // Half way between pixels, the weights are -3, 19, 19 and -3 in 32.
  Attributes cubic = {{"mode", "cubic"}};
  ExpectOnly(Sized(Row({32, 0, 0, 64}), {2}, cubic), Row({16, 32}));
  cubic["exclude_outside"] = int64_t{1};
  EXPECT_EQ(Illegal(Sized(Row({35, 0, 0, 70}), {2}, cubic), {Row({19, 38})}), "");
}

TEST(Resize, AntialiasStretchesTheFilter) {
  // The weights are 1, 3, 3 and 1 in 8.
  const Case c = Sized(Row({8, 0, 16, 0}), {2}, {{"mode", "linear"}, {"antialias", int64_t{1}}});
  EXPECT_EQ(Illegal(c, {Row({6, 6})}), "");
  EXPECT_NE(Illegal(c, {Row({6, 6.0006})}), "");
}

TEST(Resize, CropsEvenWhenTheShapeIsKept) {
  const Attributes crop = {
      {"mode", "linear"}, {kTransform, "tf_crop_and_resize"}, {"extrapolation_value", 9.0F}};
  ExpectOnly(Sized(Row({0, 2, 4}), {3}, crop, Row({0, 0.5})), Row({0, 1, 2}));
  ExpectOnly(Sized(Row({0, 2, 4}), {3}, crop, Row({1.5, 0.5})), Row({9, 4, 2}));
}

TEST(Resize, KeepsTheAspectRatioOfTheNamedAxes) {
  const auto dims = [](const char* policy) {
    const Attributes attributes = {{"axes", std::vector<int64_t>{-1, 1}},
                                   {"keep_aspect_ratio_policy", policy}};
    return Expected(Sized(Ramp({2, 4, 5}), {10, 2}, attributes)).dims();
  };
  EXPECT_EQ(dims("stretch"), (Dims{2, 2, 10}));
  EXPECT_EQ(dims("not_larger"), (Dims{2, 2, 3}));
  EXPECT_EQ(dims("not_smaller"), (Dims{2, 8, 10}));
}

TEST(Resize, ANeighbourOfWeightZeroMayGiveNan) {
  const Case c = Scaled(Row({1, 2, NAN}), {1}, {{"mode", "linear"}});
  EXPECT_EQ(Illegal(c, {Row({1, 2, NAN})}), "");
  EXPECT_EQ(Illegal(c, {Row({1, NAN, NAN})}), "");
  EXPECT_NE(Illegal(c, {Row({NAN, 2, NAN})}), "");
  EXPECT_NE(Illegal(c, {Row({1, 2, 2})}), "");
  // The first coordinate is -0.25, which may be moved to 0.
  const Case edge = Scaled(Row({1, NAN}), {2}, {{"mode", "linear"}});
  EXPECT_EQ(Illegal(edge, {Row({1, NAN, NAN, NAN})}), "");
  EXPECT_EQ(Illegal(edge, {Row({NAN, NAN, NAN, NAN})}), "");
}

TEST(Resize, IntegersRoundEitherWay) {
  const Attributes linear = {{"mode", "linear"}};
  EXPECT_EQ(Expected(Sized(I64({2}, {1, 4}), {1}, linear)).Describe(0), "[2, 3]");
  EXPECT_EQ(Expected(Sized(I64({2}, {1, 5}), {1}, linear)).Describe(0), "3");
}

TEST(Resize, NamesBothReadings) {
  const Case scale =
      Scaled(Ramp({3}), {2.25}, {{kTransform, "asymmetric"}, {"nearest_mode", "floor"}});
  ExpectOnly(scale, Row({0, 0, 0, 1, 1, 2}));
  EXPECT_EQ(Otherwise(scale), Row({0, 0, 1, 1, 2, 2}));

  const Case corners =
      Scaled(Ramp({4}), {0.625}, {{"mode", "linear"}, {kTransform, "align_corners"}});
  EXPECT_EQ(Expected(corners).nominal(), Row({0, 2}));
  EXPECT_EQ(Otherwise(corners), Row({0, 3}));

  const Case crop = OneNode("Resize", {Ramp({4}), Row({0, 0.5}), Row({2})},
                            {{"mode", "linear"}, {kTransform, "tf_crop_and_resize"}});
  EXPECT_EQ(Expected(crop).dims(), Dims{8});
  EXPECT_EQ(Otherwise(crop), Row({0, 0.5, 1, 1.5}));

  const Case length = Scaled(Ramp({10}), {0.7});
  EXPECT_EQ(Expected(length).dims(), Dims{6});
  EXPECT_EQ(Otherwise(length).dims(), Dims{7});
}

TEST(Resize, AnAxisThatKeepsItsLengthMayBeReadAsUntouched) {
  const Case c =
      Scaled(Ramp({2, 3}), {1.25, 1.5}, {{kTransform, "asymmetric"}, {"nearest_mode", "floor"}});
  Readings readings;
  ASSERT_TRUE(Evaluate(c, &readings).ok());
  ExpectOnly(c, F32({2, 4}, {0, 0, 1, 2, 0, 0, 1, 2}));
  readings.other = {readings.raised.at(1)};
  EXPECT_EQ(Evaluate(c, &readings)->Find(c.outputs[0].name)->nominal(),
            F32({2, 4}, {0, 0, 1, 2, 3, 3, 4, 5}));
}

TEST(Resize, NamesTheBrokenRule) {
  EXPECT_THAT(Refusal(Scaled(Ramp({2}), {2}, {{kTransform, "tf_half_pixel_for_nn"}})),
              HasSubstr("is 'tf_half_pixel_for_nn'; expected one of half_pixel"));
  EXPECT_EQ(Refusal(Scaled(Ramp({2, 2}), {2})), "node 0 (Resize): scales has 1 values; expected 2");
  EXPECT_EQ(Refusal(OneNode("Upsample", {Ramp({2}), Row({0.5})})),
            "node 0 (Upsample): scales[0] is 0.5; expected a finite value of 1 or more");
  EXPECT_THAT(Refusal(OneNode("Resize", {Ramp({2}), std::nullopt, Row({2}), I64({1}, {4})})),
              HasSubstr("both scales and sizes"));
  EXPECT_THAT(Refusal(Scaled(Ramp({2}), {2}, {{"keep_aspect_ratio_policy", "not_larger"}})),
              HasSubstr("expected stretch with scales"));
  EXPECT_THAT(Refusal(Sized(Ramp({0}), {2})), HasSubstr("an empty axis is resized to 2"));
  EXPECT_THAT(Refusal(Scaled(Ramp({2}), {1e30})), HasSubstr("past the limit"));
}

TEST(Resize, MostGeneratedElementsAreDecisive) {
  for (const Operator& op : Operators()) {
    if (op.family != "resize") continue;
    Rng rng(3);
    double decisive = 0;
    double all = 0;
    for (int i = 0; i < CaseCount(2000); ++i) {
      const Bounded y = Expected(GenerateSingle(op, rng).value());
      for (int64_t k = 0; k < y.size(); ++k) decisive += y.Decisive(k) ? 1 : 0;
      all += y.size();
    }
    RecordProperty(op.name, absl::StrCat(decisive / all));
    // In the long run GridSample has 89%.
    EXPECT_GE(decisive / all, op.name == "GridSample" ? 0.85 : 0.9) << op.name;
  }
}

TEST(UpsampleNearest3d, StepsByTheInverseScaleOrTheRatioOfLengths) {
  const auto widened = [](int64_t width, float scale) {
    return OneNode("cann.UpsampleNearest3d", {Ramp({1, 1, 1, 1, 3})},
                   {{"output_size", std::vector<int64_t>{1, 1, width}}, {"scale_w", scale}});
  };
  const Dims dims = {1, 1, 1, 1, 5};
  ExpectOnly(widened(5, 0), F32(dims, {0, 0, 1, 1, 2}));
  ExpectOnly(widened(5, -1), F32(dims, {0, 0, 1, 1, 2}));
  ExpectOnly(widened(5, 4), F32(dims, {0, 0, 0, 0, 1}));
  EXPECT_EQ(Otherwise(widened(5, 4)), F32(dims, {0, 2, 2, 2, 2}));
  EXPECT_THAT(Refusal(widened(0, 0)), HasSubstr("output_size is [1,1,0]; expected [D,H,W]"));
}

TEST(Resize, ANonzeroExtrapolationValueMayBeCastToTrue) {
  const Case c = OneNode(
      "Resize", {Tensor(DType::kBool, {2}), F32({2}, {2, 3}), std::nullopt, I64({1}, {2})},
      {{"coordinate_transformation_mode", "tf_crop_and_resize"}, {"extrapolation_value", -0.25F}});
  EXPECT_EQ(Illegal(c, {Tensor::FromInts(DType::kBool, {2}, {1, 1})}), "");
}

}  // namespace
}  // namespace opdiff
