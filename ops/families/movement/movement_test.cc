// Operators that move, repeat or index elements, and those that make a tensor from numbers.
#include <cmath>
#include <limits>

#include "ops/testing/cases.h"
#include "ops/testing/readings.h"

namespace opdiff {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

Tensor List(const Dims& values) { return I64({std::ssize(values)}, values); }
Tensor Result(const Case& c, size_t output = 0) { return Expected(c, output).nominal(); }
Tensor OtherResult(const Case& c) { return ExpectedOtherwise(c).nominal(); }
Attributes Int(const std::string& name, int64_t value) { return {{name, value}}; }
Attributes Text(const std::string& name, const std::string& value) { return {{name, value}}; }

// 1, 2, 3, …
Tensor Counting(const Dims& dims) {
  Tensor tensor(DType::kInt64, dims);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetInt(i, i + 1);
  return tensor;
}

TEST(Transpose, TakesEachAxisFromPerm) {
  EXPECT_EQ(Result(OneNode("Transpose", {Counting({2, 3})})), I64({3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(Result(OneNode("Transpose", {Counting({2, 1, 2})}, {{"perm", Dims{1, 2, 0}}})),
            I64({1, 2, 2}, {1, 3, 2, 4}));
  EXPECT_THAT(Refusal(OneNode("Transpose", {Counting({2, 3})}, {{"perm", Dims{1, 1}}})),
              HasSubstr("perm is [1,1]; expected a permutation of [0,1]"));
}

TEST(DepthToSpace, HasTwoOrdersAndAnInverse) {
  const Tensor x = Counting({1, 8, 1, 1});
  Attributes attributes = Int("blocksize", 2);
  const Tensor dcr = I64({1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8});
  EXPECT_EQ(Result(OneNode("DepthToSpace", {x}, attributes)), dcr);
  EXPECT_EQ(Result(OneNode("SpaceToDepth", {dcr}, attributes)), x);
  attributes.emplace("mode", std::string("CRD"));
  EXPECT_EQ(Result(OneNode("DepthToSpace", {x}, attributes)), Counting({1, 2, 2, 2}));
  EXPECT_THAT(Refusal(OneNode("DepthToSpace", {x}, Int("blocksize", 3))),
              HasSubstr("8 channels; expected a multiple of 9"));
}

Case Padded(const std::string& mode, const Dims& pads) {
  return OneNode("Pad", {Counting({3}), List(pads)}, Text("mode", mode));
}

TEST(Pad, ContinuesTheVectorInEachMode) {
  EXPECT_EQ(Result(Padded("constant", {1, -1})), List({0, 1, 2}));
  EXPECT_EQ(Result(Padded("edge", {2, 1})), List({1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(Result(Padded("reflect", {4, 1})), List({1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(Result(Padded("wrap", {4, 1})), List({3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(Result(OneNode("Pad", {Counting({2, 1}), List({1, 0}), I64({}, {9}), List({-1})})),
            I64({2, 2}, {9, 1, 9, 2}));
}

TEST(Pad, CropsFirstOrLast) {
  EXPECT_EQ(Result(Padded("wrap", {-1, 1})), List({2, 3, 2}));
  EXPECT_EQ(OtherResult(Padded("wrap", {-1, 1})), List({2, 3, 1}));
  EXPECT_THAT(Refusal(Padded("edge", {-3, 1})), HasSubstr("no element for mode edge to repeat"));
  EXPECT_THAT(Refusal(Padded("constant", {-2, -2})), HasSubstr("leave -1; expected 0 or more"));
}

TEST(Split, LeavesTheLastPartSmaller) {
  const auto split = [](int64_t count) {
    return OneNode("Split", {Counting({5})}, Int("num_outputs", count), 18, count);
  };
  EXPECT_EQ(Result(split(3), 1), List({3, 4}));
  EXPECT_EQ(Result(split(3), 2), List({5}));
  EXPECT_THAT(Refusal(split(4)), HasSubstr("runs out before the last of 4"));
  EXPECT_THAT(Refusal(OneNode("Split", {Counting({5})}, {}, 13, 2)),
              HasSubstr("length 5; expected a multiple of 2"));
  EXPECT_THAT(Refusal(OneNode("Split", {Counting({5}), List({2, 2})}, {}, 13, 2)),
              HasSubstr("split is [2,2]; expected 2 lengths that add up to 5"));
}

TEST(Tile, RepeatsWholeAxes) {
  EXPECT_EQ(Result(OneNode("Tile", {Counting({1, 2}), List({2, 2})})),
            I64({2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_EQ(Result(OneNode("Tile", {Counting({0}), List({kMax})})), List({}));
}

TEST(Expand, BroadcastsBothWays) {
  EXPECT_EQ(Result(OneNode("Expand", {Counting({2, 1}), List({1, 1, 2})})),
            I64({1, 2, 2}, {1, 1, 2, 2}));
  EXPECT_THAT(Refusal(OneNode("Expand", {Counting({2}), List({3})})),
              HasSubstr("do not broadcast"));
}

TEST(Trilu, KeepsOneSideOfTheDiagonal) {
  const Tensor x = Counting({2, 3});
  EXPECT_EQ(Result(OneNode("Trilu", {x, I64({}, {1})})), I64({2, 3}, {0, 2, 3, 0, 0, 6}));
  EXPECT_EQ(Result(OneNode("Trilu", {x}, Int("upper", 0))), I64({2, 3}, {1, 0, 0, 4, 5, 0}));
  EXPECT_EQ(Result(OneNode("Trilu", {x, I64({}, {kMax})}, Int("upper", 0))), x);
}

TEST(Flatten, CutsAtTheAxis) {
  EXPECT_EQ(Result(OneNode("Flatten", {Counting({2, 3, 4})}, Int("axis", -1))), Counting({6, 4}));
  EXPECT_EQ(Result(OneNode("Flatten", {Counting({2, 3})}, Int("axis", 2))), Counting({6, 1}));
}

TEST(Squeeze, TellsAnEmptyListFromNone) {
  const Tensor x = Counting({1, 2, 1});
  EXPECT_EQ(Result(OneNode("Squeeze", {x})), Counting({2}));
  EXPECT_EQ(Result(OneNode("Squeeze", {x, List({})})), x);
  EXPECT_EQ(OtherResult(OneNode("Squeeze", {x, List({})})), Counting({2}));
  EXPECT_THAT(Refusal(OneNode("Squeeze", {x, List({1})})),
              HasSubstr("axis 1 has length 2; expected 1"));
}

TEST(Size, IsAScalar) { EXPECT_EQ(Result(OneNode("Size", {Counting({2, 3})})), I64({}, {6})); }

TEST(ConstantOfShape, DefaultsToFloatZero) {
  EXPECT_EQ(Result(OneNode("ConstantOfShape", {List({})})), F32({}, {0}));
  EXPECT_EQ(Result(OneNode("ConstantOfShape", {List({2})}, {{"value", List({kMax})}})),
            List({kMax, kMax}));
}

TEST(Range, StopsShortOfTheLimit) {
  const auto range = [](int64_t start, int64_t limit, int64_t delta) {
    return OneNode("Range", {I64({}, {start}), I64({}, {limit}), I64({}, {delta})});
  };
  EXPECT_EQ(Result(range(10, 4, -2)), List({10, 8, 6}));
  EXPECT_EQ(Result(range(3, 2, 5)), List({}));
  EXPECT_EQ(Result(range(0, (1 << 24) + 1, 1 << 24)), List({0, 1 << 24}));
  EXPECT_EQ(OtherResult(range(0, (1 << 24) + 1, 1 << 24)), List({0}));
  EXPECT_THAT(Refusal(range(0, 1, 0)), HasSubstr("delta is 0"));
}

TEST(Range, AllowsAProductOrARunningSum) {
  const Case c = OneNode("Range", {F32({}, {0}), F32({}, {9.95}), F32({}, {0.1})});
  Tensor product(DType::kFloat32, {100});
  Tensor running = product;
  for (int i = 1; i < 100; ++i) {
    product.SetFloat(i, i * 0.1F);
    running.SetFloat(i, running.Float(i - 1) + 0.1F);
  }
  EXPECT_EQ(Illegal(c, {product}), "");
  EXPECT_EQ(Illegal(c, {running}), "");
  product.SetFloat(99, 9.9 * 1.0001);
  EXPECT_NE(Illegal(c, {product}), "");
}

TEST(GatherElements, ReplacesOneCoordinate) {
  EXPECT_EQ(Result(OneNode("GatherElements", {Counting({2, 3}), I64({1, 2}, {-1, 0})})),
            I64({1, 2}, {4, 2}));
  EXPECT_THAT(Refusal(OneNode("GatherElements", {Counting({2, 3}), I64({1, 2}, {0, 2})})),
              HasSubstr("indices[0,1] is 2; expected -2 to 1"));
}

TEST(GatherND, IndexesWithinEachBatch) {
  EXPECT_EQ(
      Result(OneNode("GatherND", {Counting({2, 2, 2}), I64({2, 1}, {1, 0})}, Int("batch_dims", 1))),
      I64({2, 2}, {3, 4, 5, 6}));
  EXPECT_THAT(Refusal(OneNode("GatherND", {Counting({2}), List({0, 0})})),
              HasSubstr("tuples of length 2; expected 1 to 1"));
}

TEST(ScatterElements, ReducesDuplicatesOrAllowsEither) {
  const auto scatter = [](const std::string& reduction) {
    return OneNode("ScatterElements", {Counting({2}), List({1, -1}), List({3, 4})},
                   Text("reduction", reduction));
  };
  EXPECT_EQ(Result(scatter("add")), List({1, 9}));
  EXPECT_EQ(Result(scatter("mul")), List({1, 24}));
  EXPECT_EQ(Result(scatter("max")), List({1, 4}));
  EXPECT_EQ(Result(scatter("min")), List({1, 2}));
  EXPECT_EQ(Expected(scatter("none")).Describe(1), "[3, 4]");
}

TEST(ScatterND, WritesSlicesAndMultipliesInAnyOrder) {
  EXPECT_EQ(Result(OneNode("ScatterND", {Counting({2, 2}), List({-1}), List({8, 9})})),
            I64({2, 2}, {1, 2, 8, 9}));
  const Case c = OneNode("ScatterND", {F32({1}, {0}), I64({2, 1}, {0, 0}), F32({2}, {1e30, 1e30})},
                         Text("reduction", "mul"));
  EXPECT_EQ(Illegal(c, {F32({1}, {0})}), "");
  EXPECT_EQ(Illegal(c, {F32({1}, {NAN})}), "");
}

TEST(OneHot, CountsFromTheBackSinceOpset11) {
  const auto one_hot = [](int opset) {
    return OneNode("OneHot", {F32({3}, {0.5, -1, 2}), F32({}, {2.5}), List({5, 7})}, {}, opset);
  };
  EXPECT_EQ(Result(one_hot(11)), I64({3, 2}, {7, 5, 5, 7, 5, 5}));
  EXPECT_EQ(Result(one_hot(9)), I64({3, 2}, {7, 5, 5, 5, 5, 5}));
  EXPECT_EQ(OtherResult(one_hot(9)), Result(one_hot(11)));
  EXPECT_THAT(Refusal(OneNode("OneHot", {I64({}, {0}), I64({}, {2}), List({5, 7})})),
              HasSubstr("indices is a scalar"));
}

TEST(TopK, BreaksTiesByIndex) {
  const Case c = OneNode("TopK", {List({kMax - 1, kMax, kMax}), List({2})}, {}, 0, 2);
  EXPECT_EQ(Illegal(c, {List({kMax, kMax}), List({1, 2})}), "");
  EXPECT_NE(Illegal(c, {List({kMax, kMax}), List({2, 1})}), "");
}

TEST(Unsqueeze, TakesAScalarAxisAsOnnxRuntimeDoes) {
  EXPECT_EQ(Expected(OneNode("Unsqueeze", {List({7, 8}), I64({}, {0})})).dims(), (Dims{1, 2}));
}

// Work that grows with the square of the length would take hours here.
TEST(TopK, ALongUnsortedResultIsBounded) {
  constexpr int64_t kLength = 200'000;
  const Case c = OneNode("TopK", {Tensor(DType::kFloat32, {kLength}), List({kLength})},
                         Int("sorted", 0), 0, 2);
  const Integer index = Expected(c, 1).Get<Integer>(7);
  EXPECT_EQ(index.lo, 0);
  EXPECT_EQ(index.hi, kLength - 1);
}

TEST(TopK, UnsortedAllowsAnyOrderOfTheSameElements) {
  const Case c = OneNode("TopK", {List({1, 5, 6}), List({2})}, Int("sorted", 0), 0, 2);
  EXPECT_EQ(Illegal(c, {List({5, 6}), List({1, 2})}), "");
  EXPECT_NE(Illegal(c, {List({6, 1}), List({2, 0})}), "");
}

TEST(TopK, NanAndFlushedSubnormalsOpenTheOrder) {
  const auto top = [](double second) {
    return Expected(OneNode("TopK", {F32({3}, {0, second, -1}), List({1})}, {}, 0, 2), 1);
  };
  EXPECT_EQ(top(1).Describe(0), "1");
  EXPECT_EQ(top(1e-40).Describe(0), "[0, 1]");
  EXPECT_EQ(top(NAN).Describe(0), "[0, 2]");
}

TEST(NonZero, ListsCoordinatesByAxis) {
  EXPECT_EQ(Result(OneNode("NonZero", {F32({2, 2}, {-0.0, NAN, 3, 0})})),
            I64({2, 2}, {0, 1, 1, 0}));
  EXPECT_EQ(Result(OneNode("NonZero", {F32({}, {1})})), I64({0, 1}, {}));
  EXPECT_THAT(Refusal(OneNode("NonZero", {F32({1}, {1e-40})})),
              HasSubstr("whether element 0 is zero"));
}

TEST(Pad, AFloat16ValueMayStayFloat32InsideAGraph) {
  const Tensor x = Tensor::FromFloats(DType::kFloat16, {1}, {1});
  const Case c = OneNode("Pad", {x}, {{"pads", std::vector<int64_t>{0, 1}}, {"value", 0.1F}}, 7);
  EXPECT_TRUE(Expected(c).StoredReal(1).Contains(0.1F));
  EXPECT_FALSE(Expected(c).StoredReal(1).Contains(0.1001));
}

}  // namespace
}  // namespace opdiff
