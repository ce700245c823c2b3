// The shape and movement families.
#include <limits>

#include "ops/evaluate.h"
#include "ops/testing/cases.h"
#include "ops/testing/readings.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

Tensor List(const Dims& values) { return I64({std::ssize(values)}, values); }
Tensor Zeros(const Dims& dims) { return {DType::kFloat32, dims}; }
Tensor Result(const Case& c) { return Expected(c).nominal(); }
Attributes Int(const std::string& name, int64_t value) { return {{name, value}}; }

TEST(Constant, HasEveryNumericForm) {
  const auto constant = [](const std::string& name, const Attribute& value) {
    return Result(OneNode("Constant", {}, {{name, value}}));
  };
  EXPECT_EQ(constant("value", F32({1, 2}, {1, 2})), F32({1, 2}, {1, 2}));
  EXPECT_EQ(constant("value_int", kMax), I64({}, {kMax}));
  EXPECT_EQ(constant("value_ints", Dims{4, 5}), List({4, 5}));
  EXPECT_EQ(constant("value_float", 0.5F), F32({}, {0.5}));
  EXPECT_EQ(constant("value_floats", std::vector{0.5F}), F32({1}, {0.5}));
}

TEST(Constant, TakesIntegersAtOpset7AsExportersWriteThem) {
  EXPECT_EQ(Result(OneNode("Constant", {}, {{"value", List({3})}}, 7)), List({3}));
}

TEST(Constant, NeedsOneNumericValue) {
  EXPECT_THAT(Refusal(OneNode("Constant", {})), HasSubstr("0 value attributes; expected exactly"));
  EXPECT_THAT(Refusal(OneNode("Constant", {}, {{"value", List({1})}, {"value_float", 1.0F}})),
              HasSubstr("2 value attributes"));
  const Case text = OneNode("Constant", {}, {{"value_string", std::string("a")}});
  EXPECT_TRUE(absl::IsUnimplemented(Evaluate(text).status()));
}

TEST(Range, TakesAListOfOneForAScalar) {
  EXPECT_EQ(Expected(OneNode("Range", {I64({}, {0}), I64({1}, {2}), I64({}, {1})})).nominal(),
            I64({2}, {0, 1}));
  EXPECT_THAT(Refusal(OneNode("Range", {I64({}, {0}), I64({2}, {2, 2}), I64({}, {1})})),
              testing::HasSubstr("expected rank 0"));
}

TEST(Shape, ClampsItsRange) {
  const auto shape = [](int64_t start, int64_t end) {
    return Result(OneNode("Shape", {Zeros({2, 3, 4})}, {{"start", start}, {"end", end}}));
  };
  EXPECT_EQ(Result(OneNode("Shape", {Zeros({2, 0})}, {}, 7)), List({2, 0}));
  EXPECT_EQ(shape(-1, kMax), List({4}));
  EXPECT_EQ(shape(kMin, -1), List({2, 3}));
  EXPECT_EQ(shape(2, 1), List({}));
}

Case Reshape(const Dims& from, const Dims& shape, int64_t allow_zero = 0) {
  return OneNode("Reshape", {Zeros(from), List(shape)}, Int("allowzero", allow_zero));
}

TEST(Reshape, CopiesAndInfersDimensions) {
  EXPECT_THAT(Result(Reshape({2, 3, 4}, {-1, 0, 2})).dims(), ElementsAre(4, 3, 2));
  EXPECT_THAT(Result(Reshape({1, 1}, {})).dims(), IsEmpty());
  EXPECT_THAT(Result(Reshape({0, 3}, {3, 0}, 1)).dims(), ElementsAre(3, 0));
  EXPECT_THAT(Result(Reshape({0, 3}, {5, -1})).dims(), ElementsAre(5, 0));
}

TEST(Reshape, NamesTheBrokenRule) {
  EXPECT_THAT(Refusal(Reshape({6}, {4, -1})), HasSubstr("does not hold the 6 elements"));
  EXPECT_THAT(Refusal(Reshape({0, 3}, {3, 0})), HasSubstr("does not hold the 0 elements"));
  EXPECT_THAT(Refusal(Reshape({6}, {-1, -1})), HasSubstr("repeats -1"));
  EXPECT_THAT(Refusal(Reshape({6}, {-2})), HasSubstr("shape[0] is -2"));
  EXPECT_THAT(Refusal(Reshape({6}, {6, 0})), HasSubstr("no axis 1 to copy"));
  EXPECT_THAT(Refusal(Reshape({0}, {0, -1}, 1)), HasSubstr("allowzero forbids"));
  EXPECT_TRUE(absl::IsFailedPrecondition(Evaluate(Reshape({0, 3}, {0, -1})).status()));
}

TEST(Unsqueeze, CountsAxesInTheOutput) {
  const Tensor x = Zeros({3, 4});
  EXPECT_THAT(Result(OneNode("Unsqueeze", {x, List({-1, 1})})).dims(), ElementsAre(3, 1, 4, 1));
  EXPECT_THAT(Result(OneNode("Unsqueeze", {x}, {{"axes", Dims{0}}}, 7)).dims(),
              ElementsAre(1, 3, 4));
  EXPECT_THAT(Result(OneNode("Unsqueeze", {x, I64({}, {2})}, {}, 13)).dims(), ElementsAre(3, 4, 1));
  EXPECT_THAT(Refusal(OneNode("Unsqueeze", {x, I64({1, 1}, {2})}, {}, 23)), HasSubstr("rank 1"));
  EXPECT_THAT(Refusal(OneNode("Unsqueeze", {x, List({3, -1})})), HasSubstr("-1 is repeated"));
  EXPECT_THAT(Refusal(OneNode("Unsqueeze", {x}, {{"axes", Dims{-1}}}, 10)),
              HasSubstr("negative axes need opset 11"));
}

TEST(Concat, JoinsPartsOfAnyLength) {
  const Tensor a = F32({2, 1}, {1, 2});
  const Tensor b = F32({2, 2}, {3, 4, 5, 6});
  EXPECT_EQ(Result(OneNode("Concat", {a, Zeros({2, 0}), b}, Int("axis", -1))),
            F32({2, 3}, {1, 3, 4, 2, 5, 6}));
  EXPECT_THAT(Refusal(OneNode("Concat", {a, b}, Int("axis", 0))),
              HasSubstr("input 1 has dims [2,2]; expected [2,1] like input 0, except on axis 0"));
}

Case Slice(int64_t start, int64_t end, int64_t step, int opset = 13) {
  return OneNode("Slice",
                 {List({0, 1, 2, 3, 4}), List({start}), List({end}), std::nullopt, List({step})},
                 {}, opset);
}

TEST(Slice, GivesTheExamplesOfTheSpecification) {
  const Tensor x = F32({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(Result(OneNode("Slice", {x, List({1, 0}), List({2, 3}), List({0, 1}), List({1, 2})})),
            F32({1, 2}, {5, 7}));
  EXPECT_EQ(Result(OneNode("Slice", {x}, {{"starts", Dims{0, 1}}, {"ends", Dims{-1, 1000}}}, 9)),
            F32({1, 3}, {2, 3, 4}));
}

TEST(Slice, ClampsExtremesByTheSignOfTheStep) {
  EXPECT_EQ(Result(Slice(kMin, kMax, 2)), List({0, 2, 4}));
  EXPECT_EQ(Result(Slice(kMax, kMin, -2)), List({4, 2, 0}));
  EXPECT_EQ(Result(Slice(kMax, kMax, 1)), List({}));
  EXPECT_EQ(Result(Slice(-1, kMax, -1)), List({}));
  EXPECT_EQ(Result(Slice(kMin, kMin, -1)), List({0}));
  EXPECT_EQ(Result(Slice(1, kMax, kMax)), List({1}));
  EXPECT_EQ(Result(Slice(3, kMin, kMin)), List({3}));
}

TEST(Slice, HasOtherReadingsOnlyWhereTheTextIsOpen) {
  EXPECT_EQ(ExpectedOtherwise(Slice(2, kMax, -1, 10)).nominal(), List({2, 1, 0}));
  EXPECT_EQ(ExpectedOtherwise(Slice(2, kMax, -1, 11)).nominal(), List({}));
  EXPECT_EQ(ExpectedOtherwise(Slice(-9, kMin, -1, 11)).nominal(), List({}));
  EXPECT_EQ(ExpectedOtherwise(Slice(-9, kMin, -1, 13)).nominal(), List({0}));
}

TEST(Slice, NamesTheBrokenRule) {
  const Tensor x = Zeros({2, 2});
  EXPECT_THAT(Refusal(Slice(0, 1, 0)), HasSubstr("steps[0] is 0"));
  EXPECT_THAT(Refusal(OneNode("Slice", {x, List({0}), List({1, 1})})),
              HasSubstr("ends has 2 values; expected 1 like starts"));
  const Case twice = OneNode("Slice", {x, List({0, 0}), List({1, 1}), List({1, -1})});
  EXPECT_TRUE(absl::IsFailedPrecondition(Evaluate(twice).status()));
}

}  // namespace
}  // namespace opdiff
