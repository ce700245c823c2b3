#include <cmath>

#include "ops/evaluate.h"
#include "ops/lowering.h"
#include "ops/outline.h"
#include "ops/testing/cases.h"
#include "ops/testing/readings.h"

namespace opdiff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::nullopt_t kNone = std::nullopt;

Tensor I32(Dims dims, absl::Span<const int64_t> values) {
  return Tensor::FromInts(DType::kInt32, std::move(dims), values);
}

Tensor U8(Dims dims, absl::Span<const int64_t> values) {
  return Tensor::FromInts(DType::kUint8, std::move(dims), values);
}

Tensor Random(Dims dims, DType dtype = DType::kFloat32) {
  Tensor x(dtype, std::move(dims));
  for (int64_t i = 0; i < x.size(); ++i)
    x.SetFloat(i, 3 * std::sin(static_cast<double>(i * i + x.size())));
  return x;
}

Case Contrib(const std::string& op, const std::vector<std::optional<Tensor>>& inputs,
             Attributes attributes = {}, int outputs = 1) {
  return OneNode("com.microsoft." + op, inputs, std::move(attributes), 0, outputs);
}

TEST(SkipLayerNormalization, NormalisesTheSumAndGivesIt) {
  const Case c = Contrib("SkipLayerNormalization",
                         {F32({2, 1, 2}, {0, 3, 7, -2}), F32({1, 2}, {1, 1}), F32({2}, {2, 3}),
                          F32({2}, {10, 20}), F32({2}, {0, 1})},
                         {}, 4);
  const std::vector<Tensor> right = {F32({2, 1, 2}, {8, 23, 12, 17}), F32({2, 1, 1}, {3, 4}),
                                     F32({2, 1, 1}, {0.5, 0.25}), F32({2, 1, 2}, {1, 5, 8, 0})};
  EXPECT_EQ(Illegal(c, right), "");
  for (size_t i = 0; i < right.size(); ++i) {
    std::vector<Tensor> near = right;
    near[i].SetFloat(0, right[i].Float(0) * 1.00001);
    EXPECT_NE(Illegal(c, near), "") << i;
  }
}

TEST(SkipSimplifiedLayerNormalization, SubtractsNoMeanAndTakesItsBiasFourth) {
  const Case c =
      Contrib("SkipSimplifiedLayerNormalization",
              {F32({1, 2}, {0, 4}), F32({1, 2}, {1, 1}), F32({2}, {5, 10}), F32({2}, {0, 2})});
  EXPECT_EQ(Expected(c).nominal(), F32({1, 2}, {1, 14}));
}

TEST(SkipLayerNormalization, NamesTheBrokenRule) {
  const auto refusal = [](const Dims& x, const Dims& skip, const Dims& gamma) {
    return Refusal(Contrib("SkipLayerNormalization", {Random(x), Random(skip), Random(gamma)}));
  };
  EXPECT_THAT(refusal({4}, {4}, {4}), HasSubstr("input has dims [4]; expected rank 2 or 3"));
  EXPECT_THAT(refusal({2, 3, 4}, {2, 1, 4}, {4}),
              HasSubstr("skip has dims [2,1,4]; expected [2,3,4] or [1,3,4] or [3,4]"));
  EXPECT_THAT(refusal({3, 4}, {3, 4}, {1}), HasSubstr("gamma has dims [1]; expected [4]"));
  const Tensor x = Random({1, 1});
  EXPECT_THAT(Refusal(Contrib("SkipLayerNormalization", {x, x, Random({1})}, {{"epsilon", -1.0F}})),
              HasSubstr("epsilon is -1; expected 0 or more"));
}

TEST(SimplifiedLayerNormalization, GivesTheTypeOfItsScale) {
  const Tensor x = Tensor::FromFloats(DType::kFloat16, {1, 2}, {1, 7});
  const Case c =
      OneNode("SimplifiedLayerNormalization", {x, F32({2}, {5, 10})}, {{"epsilon", 0.0F}}, 11, 2);
  EXPECT_EQ(Expected(c).nominal(), F32({1, 2}, {1, 14}));
  EXPECT_EQ(Expected(c, 1).nominal(), F32({1, 1}, {0.2}));
}

TEST(SimplifiedLayerNormalization, MayComputeInFloat32WhateverItStores) {
  const auto root_of_two = [](const char* op) {
    return OneNode(op, {F32({2}, {0, 1}), F32({}, {1})},
                   {{"epsilon", 0.0F}, {"stash_type", int64_t{11}}});
  };
  const Tensor next = F32({2}, {0, std::nextafter(std::nextafter(std::sqrt(2.0F), 2.0F), 2.0F)});
  EXPECT_EQ(Illegal(root_of_two("SimplifiedLayerNormalization"), {next}), "");
  EXPECT_NE(Illegal(root_of_two("RMSNormalization"), {next}), "");
}

TEST(LayerNormalization, IsJudgedAndLoweredBeforeOnnxHadIt) {
  const auto at = [](int opset) {
    return OneNode("LayerNormalization", {F32({1, 2}, {1, 5}), F32({2}, {2, 3})},
                   {{"epsilon", 0.0F}}, opset, 3);
  };
  const auto never = [](const Node&, DType) { return false; };
  EXPECT_EQ(Expected(at(11)).nominal(), F32({1, 2}, {-2, 3}));
  const Case lowered = Lower(at(11), never).value();
  EXPECT_EQ(lowered.nodes[0].op, "ReduceMean");
  EXPECT_THAT(Interpret(lowered, RunReference).value(),
              ElementsAre(F32({1, 2}, {-2, 3}), F32({1, 1}, {3}), F32({1, 1}, {0.5})));
  EXPECT_EQ(Lower(at(17), never).value(), at(17));
  EXPECT_EQ(FindOperator("", "LayerNormalization")->FirstOpset(), 17);
}

Case Embedding(const Tensor& ids, const std::optional<Tensor>& mask = kNone) {
  return Contrib(
      "EmbedLayerNormalization",
      {ids, Tensor(ids.type()), F32({2, 2}, {0, 4, 6, 0}), F32({3, 2}, {1, 0, 0, 1, 0, 0}),
       F32({1, 2}, {0, 1}), F32({2}, {2, 3}), F32({2}, {10, 20}), mask},
      {}, 3);
}

TEST(EmbedLayerNormalization, AddsThreeRowsAndCountsTheWords) {
  const Case c = Embedding(I32({1, 2}, {0, 1}), I32({1, 2}, {1, 0}));
  EXPECT_EQ(Expected(c).nominal(), F32({1, 2, 2}, {8, 23, 12, 17}));
  EXPECT_EQ(Expected(c, 1).nominal(), I32({1}, {1}));
  EXPECT_EQ(Expected(c, 2).nominal(), F32({1, 2, 2}, {1, 5, 6, 2}));
}

TEST(EmbedLayerNormalization, AMaskWithAHoleIsDisputed) {
  Case c = Embedding(I32({1, 3}, {0, 1, 0}), I32({1, 3}, {1, 0, 1}));
  c.outputs = {c.outputs[1]};
  EXPECT_EQ(Expected(c).nominal(), I32({1}, {1}));
  EXPECT_EQ(ExpectedOtherwise(c).nominal(), I32({1}, {2}));
}

TEST(EmbedLayerNormalization, NamesTheBrokenRule) {
  EXPECT_THAT(Refusal(Embedding(I32({1, 1}, {-1}))),
              HasSubstr("input_ids holds -1; expected 0 to 1"));
  EXPECT_THAT(Refusal(Embedding(I32({1, 4}, {0, 0, 0, 0}))),
              HasSubstr("position_embedding has 3 rows; expected one for each of 4 positions"));
}

TEST(FusedGelu, EachFormRefusesTheOthers) {
  const Tensor one = F32({1}, {1});
  const Tensor half = F32({1}, {0.5});
  const std::pair<Case, double> forms[] = {
      {Contrib("Gelu", {one}), 0.8413447461},
      {Contrib("BiasGelu", {half, half}), 0.8413447461},
      {Contrib("FastGelu", {half, half}), 0.8411919906},
      {Contrib("QuickGelu", {one}), 0.8457957659},
  };
  for (const auto& [c, own] : forms) {
    for (const auto& [unused, y] : forms) EXPECT_EQ(Illegal(c, {F32({1}, {y})}).empty(), y == own);
  }
  EXPECT_THAT(Refusal(Contrib("BiasGelu", {Random({2, 3}), one})),
              HasSubstr("B has dims [1]; expected [3]"));
}

TEST(FusedGelu, FastGeluMayUseTheConstantsAsTheTextPrintsThem) {
  const auto result = [](double linear) {
    return Tensor::FromFloats(DType::kFloat64, {}, {1 + std::tanh(2 * linear + 8 * 0.035677)});
  };
  const Case c = Contrib("FastGelu", {Tensor::FromFloats(DType::kFloat64, {}, {2})});
  EXPECT_EQ(Illegal(c, {result(0.797885)}), "");
  EXPECT_NE(Illegal(c, {result(0.7979)}), "");
}

TEST(FusedMatMul, MovesTheBatchBeforeItSwaps) {
  const Tensor a = F32({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor b = F32({1, 2, 1}, {1, 10});
  const auto product = [&](Attributes attributes) {
    return Expected(Contrib("FusedMatMul", {a, b}, std::move(attributes))).nominal().Floats();
  };
  constexpr int64_t kYes = 1;
  EXPECT_THAT(product({{"alpha", 2.0F}}), ElementsAre(42, 86, 130, 174));
  EXPECT_THAT(product({{"transA", kYes}}), ElementsAre(31, 42, 75, 86));
  EXPECT_THAT(product({{"transBatchA", kYes}}), ElementsAre(21, 65, 43, 87));
  EXPECT_THAT(product({{"transBatchA", kYes}, {"transA", kYes}}), ElementsAre(51, 62, 73, 84));
  EXPECT_THAT(Refusal(Contrib("FusedMatMul", {a, Random({2, 2})}, {{"transBatchA", kYes}})),
              HasSubstr("expected one rank of 3 or more"));
}

// One column. `bytes` begin the levels, and `later` are the inputs after B.
Case Quantised(const Tensor& a, int64_t bits, const std::vector<int64_t>& bytes,
               std::vector<std::optional<Tensor>> later, int64_t level = 0) {
  const int64_t k = a.dims().back();
  Tensor b(DType::kUint8, {1, (k + 15) / 16, 2 * bits});
  for (size_t i = 0; i < bytes.size(); ++i) b.SetInt(i, bytes[i]);
  later.insert(later.begin(), {a, b});
  return Contrib("MatMulNBits", later,
                 {{"K", k},
                  {"N", int64_t{1}},
                  {"bits", bits},
                  {"block_size", int64_t{16}},
                  {"accuracy_level", level}});
}

TEST(MatMulNBits, UnpacksFromTheLowBitsUp) {
  const Tensor a = F32({2}, {1, 100});
  const Tensor scale = F32({1}, {0.5});
  const auto y = [](const Case& c) { return Expected(c).nominal().Float(0); };
  EXPECT_EQ(y(Quantised(a, 2, {0b1101}, {scale})), (-1 + 100) * 0.5);
  EXPECT_EQ(y(Quantised(a, 4, {0xa3}, {scale})), (-5 + 200) * 0.5);
  EXPECT_EQ(y(Quantised(a, 8, {0, 131}, {scale})), (-128 + 300) * 0.5);
  EXPECT_EQ(y(Quantised(a, 4, {0xa3}, {scale, U8({1}, {0xf1})})), (2 + 900) * 0.5);
  EXPECT_EQ(y(Quantised(a, 4, {0xa3}, {scale, F32({1, 1}, {2.5}), kNone, F32({1}, {7})})),
            (0.5 + 750) * 0.5 + 7);
  EXPECT_NE(Illegal(Quantised(a, 4, {0xa3}, {scale}), {F32({1}, {97.50001})}), "");
}

TEST(MatMulNBits, GroupsChooseTheScaleAndTheZeroPoint) {
  Tensor a(DType::kFloat32, {17});
  Tensor groups(DType::kInt32, {17});
  a.SetFloat(0, 1);
  groups.SetInt(0, 1);
  const std::vector<std::optional<Tensor>> later = {F32({2}, {1, 10}), U8({1}, {0x21}), groups};
  EXPECT_EQ(Expected(Quantised(a, 4, {0x07}, later)).nominal(), F32({1}, {50}));
}

// The weights are 0 and 1, so the result is the second element of A as the backend has rounded it.
TEST(MatMulNBits, TheAccuracyLevelSaysHowAMayBeRounded) {
  constexpr double kInInt8 = 6 * 7 / 127.0;
  const double roundings[] = {0.31F, 0.31F, FormatOf(DType::kFloat16).Round(0.31),
                              FormatOf(DType::kBFloat16).Round(0.31), kInInt8};
  for (int64_t level = 0; level <= 4; ++level) {
    const Case c = Quantised(F32({2}, {7, 0.31}), 4, {0x98}, {F32({1}, {1})}, level);
    for (int64_t used = 0; used <= 4; ++used) {
      EXPECT_EQ(Illegal(c, {F32({1}, {roundings[used]})}).empty(),
                used <= std::max<int64_t>(level, 1))
          << level << " " << used;
    }
    EXPECT_NE(Illegal(c, {F32({1}, {5 * 7 / 127.0})}), "") << "truncated, at level " << level;
  }
}

TEST(MatMulNBits, TheZeroPointMayBeTakenOffTheSum) {
  const float a[] = {1000.1F, 0.3F};
  const float split = (a[0] * 128 + a[1] * 129) - 128 * (a[0] + a[1]);
  ASSERT_GT(std::fabs(split - a[1]), 1e-4);
  const Case c = Quantised(F32({2}, {a[0], a[1]}), 8, {128, 129}, {F32({1}, {1})});
  EXPECT_EQ(Illegal(c, {F32({1}, {split})}), "");
  EXPECT_NE(Illegal(c, {F32({1}, {0.5})}), "");
}

TEST(MatMulNBits, TheScaleMayComeAfterASumThatOverflows) {
  const auto scaled_last = [](float a) {
    const float sum = a * 100;
    const Case c = Quantised(F32({1}, {a}), 8, {228}, {F32({1}, {0x1p-10})});
    EXPECT_EQ(Illegal(c, {F32({1}, {sum * 0x1p-10F})}), "");
    return c;
  };
  scaled_last(1e38F);
  EXPECT_NE(Illegal(scaled_last(1e35F), {F32({1}, {INFINITY})}), "");
}

TEST(MatMulNBits, TakesAsManyScalesAsARealLayerHas) {
  constexpr int64_t kBlocks = 1 << 17;
  const Case c = Quantised(Tensor(DType::kFloat32, {16 * kBlocks}), 4, {}, {Random({kBlocks})});
  EXPECT_EQ(OutlineOf(c).status(), absl::OkStatus());
}

TEST(MatMulNBits, NamesTheBrokenRule) {
  const Tensor a = F32({2}, {1, 1});
  const Tensor one = F32({1}, {1});
  EXPECT_THAT(Refusal(Quantised(a, 9, {}, {one})), HasSubstr("bits is 9; expected 2 to 8"));
  EXPECT_THAT(Refusal(Quantised(a, 4, {}, {a})),
              HasSubstr("scales has dims [2]; expected [1,1] or [1]"));
  EXPECT_THAT(Refusal(Quantised(a, 4, {}, {one, kNone, I32({2}, {0, 1})})),
              HasSubstr("g_idx holds 1; expected 0 to 0"));
  Case c = Quantised(a, 4, {}, {one});
  c.nodes[0].attributes["block_size"] = int64_t{24};
  EXPECT_THAT(Refusal(c), HasSubstr("block_size is 24; expected a power of two from 16 up"));
}

TEST(FusedOperators, ThePathsForLargeTensorsLieWithinTheBounds) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    const Tensor x = Random({2, 9, 60}, dtype);
    const Tensor row = Random({60}, dtype);
    const Tensor table = Random({20, 60}, dtype);
    const Tensor ids = I32({2, 2}, {19, 0, 7, 7});
    const Case cases[] = {
        Contrib("BiasGelu", {x, row}),
        Contrib("FastGelu", {x}),
        Contrib("QuickGelu", {x}),
        Contrib("SkipLayerNormalization", {x, Random({9, 60}, dtype), row, row, row}, {}, 4),
        Contrib("SkipSimplifiedLayerNormalization", {x, x, row, row}, {}, 4),
        OneNode("SimplifiedLayerNormalization", {x, row}, {}, 0, 2),
        Contrib("EmbedLayerNormalization",
                {ids, ids, table, table, table, row, row, I32({2, 2}, {1, 1, 1, 0})}, {}, 3),
    };
    for (const Case& c : cases) {
      EXPECT_EQ(Illegal(c, Interpret(c, RunReference).value()), "") << c.nodes[0].op;
    }
  }
}

}  // namespace
}  // namespace opdiff
