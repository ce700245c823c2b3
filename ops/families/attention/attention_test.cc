#include <cmath>

#include "ops/evaluate.h"
#include "ops/testing/cases.h"
#include "ops/testing/readings.h"

namespace opdiff {
namespace {

using std::nullopt;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr int64_t k1 = 1;
constexpr int64_t k2 = 2;

Tensor Zeros(const Dims& dims) { return {DType::kFloat32, dims}; }
Tensor I32(const Dims& dims, const Dims& values) {
  return Tensor::FromInts(DType::kInt32, dims, values);
}
Tensor Bools(const Dims& dims, const Dims& values) {
  return Tensor::FromInts(DType::kBool, dims, values);
}

void ExpectNear(const Bounded& y, const std::vector<double>& values) {
  EXPECT_THAT(y.nominal().Floats(), Pointwise(DoubleNear(1e-6), values));
  for (int64_t i = 0; i < y.size(); ++i) EXPECT_TRUE(y.Decisive(i)) << y.Describe(i);
}

// Two queries that score the same on keys whose values are 1, 2 and 6.
Case Averaging(Attributes attributes, std::optional<Tensor> mask = nullopt, int opset = 24) {
  return OneNode("Attention",
                 {Zeros({1, 1, 2, 1}), Zeros({1, 1, 3, 1}), F32({1, 1, 3, 1}, {1, 2, 6}), mask},
                 std::move(attributes), opset);
}

TEST(Attention, WeighsValuesByScaledScores) {
  // The scores are 0 and ln 3, so the weights are 1/4 and 3/4.
  const Case c = OneNode("Attention", {F32({1, 1, 1, 4}, {2, 0, 0, 0}),
                                       F32({1, 1, 2, 4}, {0, 5, 5, 5, std::log(3.0), 0, 0, 0}),
                                       F32({1, 1, 2, 1}, {4, 8})});
  ExpectNear(Expected(c), {7});
  EXPECT_NE(Illegal(c, {F32({1, 1, 1, 1}, {7.0001})}), "");
}

TEST(Attention, AFloat64ScoreBelowTheRangeOfFloat32IsNoMask) {
  const auto f64 = [](double x) { return Tensor::FromFloats(DType::kFloat64, {1, 1, 1, 1}, {x}); };
  const Case c = OneNode("Attention", {f64(-0x1p127), f64(1), f64(3)});
  EXPECT_EQ(Interpret(c, RunReference).value()[0].Float(0), 3);
}

TEST(Attention, CausalityStartsAtTheUpperLeftOrAfterThePast) {
  ExpectNear(Expected(Averaging({{"is_causal", k1}})), {1, 1.5});
  const Tensor two = Zeros({1, 1, 2, 1});
  const Case c = OneNode(
      "Attention",
      {two, two, F32({1, 1, 2, 1}, {2, 6}), nullopt, Zeros({1, 1, 1, 1}), F32({1, 1, 1, 1}, {1})},
      {{"is_causal", k1}}, 23, 3);
  ExpectNear(Expected(c), {1.5, 3});
  EXPECT_EQ(Expected(c, 2).nominal(), F32({1, 1, 3, 1}, {1, 2, 6}));
}

TEST(Attention, MasksHideOrAddAndMayBeShort) {
  ExpectNear(Expected(Averaging({}, Bools({2, 3}, {1, 0, 1, 0, 1, 1}))), {3.5, 4});
  ExpectNear(Expected(Averaging({}, F32({3}, {std::log(3.0), 0, -INFINITY}))), {1.25, 1.25});
  ExpectNear(Expected(Averaging({}, Zeros({2, 2}))), {1.5, 1.5});
  EXPECT_THAT(Refusal(Averaging({}, Zeros({2, 2}), 23)),
              HasSubstr("attn_mask has dims [2,2]; expected dims that broadcast to [1,1,2,3]"));
  ExpectNear(Expected(Averaging({}, Zeros({2, 1}))), {3, 3});
  ExpectNear(ExpectedOtherwise(Averaging({}, Zeros({2, 1}))), {1, 1});
}

TEST(Attention, OnlyAQueryThatSeesNoKeyIsLeftOpen) {
  const Case c = Averaging({}, Bools({2, 3}, {0, 0, 0, 1, 1, 0}));
  for (const double open : {0.0, 3.0, double{NAN}}) {
    EXPECT_EQ(Illegal(c, {F32({1, 1, 2, 1}, {open, 1.5})}), "");
    EXPECT_NE(Illegal(c, {F32({1, 1, 2, 1}, {open, open})}), "");
  }
}

TEST(Attention, EitherKeyMayWinWhereRoundingHidesTheDifference) {
  // The products cancel, so the first score is uncertain by far more than exp can span.
  const Case c =
      OneNode("Attention", {F32({1, 1, 1, 2}, {1.1e6, 1.1e6}),
                            F32({1, 1, 2, 2}, {1.3e6, -1.3e6, 0, 0}), F32({1, 1, 2, 1}, {4, 8})});
  for (const double y : {4, 6, 8}) EXPECT_EQ(Illegal(c, {F32({1, 1, 1, 1}, {y})}), "");
  EXPECT_NE(Illegal(c, {F32({1, 1, 1, 1}, {8.01})}), "");
}

TEST(Attention, NeighbouringHeadsShareKeys) {
  const Case c = OneNode("Attention", {Zeros({1, 1, 4}), Zeros({1, 1, 2}), F32({1, 1, 2}, {3, 5})},
                         {{"q_num_heads", int64_t{4}}, {"kv_num_heads", k2}});
  ExpectNear(Expected(c), {3, 3, 5, 5});
}

TEST(Attention, ReportsScoresAfterEachStep) {
  const double capped = 2 * std::tanh(1.5);
  const std::vector<double> steps[] = {{3, 0}, {capped, 0}, {capped, capped}, {0.5, 0.5}};
  for (int64_t mode = 0; mode < 4; ++mode) {
    const Tensor keys = F32({1, 1, 2, 1}, {1, 0});
    const Case c = OneNode("Attention", {F32({1, 1, 1, 1}, {3}), keys, keys, F32({2}, {0, capped})},
                           {{"softcap", 2.0F}, {"qk_matmul_output_mode", mode}}, 23, 4);
    ExpectNear(Expected(c, 3), steps[mode]);
  }
}

TEST(Attention, NamesTheBrokenRule) {
  const Tensor three = Zeros({1, 3, 1, 2});
  const Tensor two = Zeros({1, 2, 1, 2});
  EXPECT_THAT(Refusal(OneNode("Attention", {three, two, two})),
              HasSubstr("K has 2 heads; expected a divisor of Q's 3"));
  EXPECT_THAT(Refusal(OneNode("Attention", {two, two, three})),
              HasSubstr("V has dims [1,3,1,2]; expected [1,2,1,any]"));
  EXPECT_THAT(Refusal(OneNode("Attention", {two, two, two, nullopt, two})),
              HasSubstr("only one of past_key and past_value"));
}

// Values of 1, 2 and 6, projected from an input of one channel.
Case Projecting(const Tensor& mask, Attributes attributes = {}) {
  attributes["num_heads"] = k1;
  return OneNode("com.microsoft.Attention",
                 {F32({1, 3, 1}, {0, 1, 5}), F32({1, 3}, {0, 0, 1}), F32({3}, {0, 0, 1}), mask},
                 std::move(attributes));
}

TEST(MicrosoftAttention, ReadsEveryFormOfMask) {
  ExpectNear(Expected(Projecting(I32({1}, {2}))), {1.5, 1.5, 1.5});
  ExpectNear(Expected(Projecting(I32({2}, {3, 1}))), {4, 4, 4});
  ExpectNear(Expected(Projecting(I32({5}, {2, 0, 3, 0, 3}))), {1.5, 1.5, 1.5});
  ExpectNear(Expected(Projecting(I32({1, 3}, {1, 0, 1}), {{"unidirectional", k1}})), {1, 1, 3.5});
  ExpectNear(Expected(Projecting(I32({1, 3, 3}, {0, 0, 1, 0, 1, 0, 1, 1, 1}))), {6, 2, 3});
  const Attributes halving = {{"mask_filter_value", -std::log(2.0F)}};
  ExpectNear(Expected(Projecting(I32({1}, {2}), halving)), {2.4, 2.4, 2.4});
  EXPECT_THAT(Refusal(Projecting(I32({3}, {1, 1, 1}))),
              HasSubstr("mask_index has dims [3]; expected [1], [2], [5], [1,3] or [1,3,3]"));
}

TEST(MicrosoftAttention, RotatesKeysByTheirPositions) {
  const Case c =
      OneNode("com.microsoft.Attention", {F32({1, 2, 1}, {1, 1}), F32({1, 6}, {0, 0, 1, 0, 1, 0})},
              {{"num_heads", k1}, {"do_rotary", k1}}, 0, 2);
  ExpectNear(Expected(c, 1), {1, 0, std::cos(1.0), std::sin(1.0), 1, 0, 1, 0});
}

TEST(MultiHeadAttention, AddsNoBiasToKeysAndValuesThatArePast) {
  const auto attend = [](const Dims& dims) {
    return Expected(OneNode("com.microsoft.MultiHeadAttention",
                            {Zeros({1, 1, 1}), Zeros(dims), F32(dims, {1, 3}), F32({3}, {0, 0, 5})},
                            {{"num_heads", k1}}));
  };
  ExpectNear(attend({1, 2, 1}), {7});
  ExpectNear(attend({1, 1, 2, 1}), {2});
}

// One new value of 6 after sequences of 1, 2 and of 4, in a cache with room to spare.
Case Decoding(Attributes attributes) {
  attributes.insert({{"num_heads", k1}, {"kv_num_heads", k1}});
  return OneNode("com.microsoft.GroupQueryAttention",
                 {Zeros({2, 1, 1}), Zeros({2, 1, 1}), F32({2, 1, 1}, {6, 6}), Zeros({2, 1, 3, 1}),
                  F32({2, 1, 3, 1}, {1, 2, 9, 4, 9, 9}), I32({2}, {2, 1}), I32({}, {3})},
                 std::move(attributes), 0, 3);
}

TEST(GroupQueryAttention, AppendsToEachSequenceAtItsOwnLength) {
  ExpectNear(Expected(Decoding({})), {3, 5});
  EXPECT_EQ(Expected(Decoding({}), 2).nominal(), F32({2, 1, 3, 1}, {1, 2, 6, 4, 6, 0}));
  ExpectNear(Expected(Decoding({{"smooth_softmax", k1}})), {2.25, 10.0 / 3});
}

TEST(GroupQueryAttention, TheWindowCountsTheOwnKey) {
  const Case c = Decoding({{"local_window_size", k2}});
  ExpectNear(Expected(c), {4, 5});
  ExpectNear(ExpectedOtherwise(c, "GroupQueryAttention's local"), {3, 5});
}

TEST(RotaryEmbedding, TurnsHalvesOrNeighbours) {
  const auto turn = [](int64_t interleaved) {
    return OneNode("RotaryEmbedding",
                   {F32({1, 1, 1, 6}, {1, 2, 3, 4, 5, 6}), F32({2, 2}, {1, 1, 0, 1}),
                    F32({2, 2}, {0, 0, 1, 0}), I64({1, 1}, {1})},
                   {{"rotary_embedding_dim", int64_t{4}}, {"interleaved", interleaved}});
  };
  ExpectNear(Expected(turn(0)), {-3, 2, 1, 4, 5, 6});
  ExpectNear(Expected(turn(1)), {-2, 1, 3, 4, 5, 6});
  EXPECT_NE(Illegal(turn(1), {F32({1, 1, 1, 6}, {-2.000001, 1, 3, 4, 5, 6})}), "");
}

TEST(RotaryEmbedding, OnePositionOfMicrosoftIsWhereTheSequenceStarts) {
  const auto from = [](int64_t start) {
    return OneNode("com.microsoft.RotaryEmbedding",
                   {F32({1, 2, 2}, {1, 2, 3, 4}), I64({1}, {start}), F32({3, 1}, {1, 0, -1}),
                    F32({3, 1}, {0, 1, 0})});
  };
  ExpectNear(Expected(from(1)), {-2, 1, -3, -4});
  EXPECT_THAT(Refusal(from(2)), HasSubstr("position 3 is outside cos_cache; expected 0 to 2"));
}

}  // namespace
}  // namespace opdiff
