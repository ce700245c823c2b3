#include "core/tensor.h"

#include <cmath>

#include "gmock/gmock.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Tensor, RoundsOnceToHalfTypes) {
  // Through float32 the first value would land on a tie and round down.
  EXPECT_THAT(
      Tensor::FromFloats(DType::kFloat16, {4}, {1 + 0x1p-11 + 0x1p-40, 65519, 65520, 0x1p-25})
          .Floats(),
      ElementsAre(1 + 0x1p-10, 65504, INFINITY, 0));
  EXPECT_THAT(Tensor::FromFloats(DType::kBFloat16, {2}, {257, 259}).Floats(),
              ElementsAre(256, 260));
}

TEST(Tensor, CopiesAreIndependent) {
  const Tensor original = Tensor::FromInts(DType::kInt8, {2}, {1, 2});
  Tensor copy = original;
  copy.SetInt(0, 5);
  EXPECT_THAT(original.Ints(), ElementsAre(1, 2));
  EXPECT_THAT(copy.Ints(), ElementsAre(5, 2));
}

TEST(Tensor, RefusesOverflowingDims) {
  EXPECT_TRUE(absl::IsResourceExhausted(CheckDims({int64_t{1} << 62, 4})));
  EXPECT_TRUE(absl::IsResourceExhausted(CheckDims({0, int64_t{1} << 40})));
  EXPECT_TRUE(absl::IsInvalidArgument(CheckDims({2, -1})));
  EXPECT_THAT(Tensor::FromBytes(DType::kInt16, {2}, "abc").status().message(),
              HasSubstr("3 bytes for int16[2]; expected 4"));
}

TEST(Tensor, PrintsValuesThatReadBack) {
  EXPECT_EQ(ToString(Tensor::FromFloats(DType::kFloat32, {3}, {1.1, -0.0, NAN})),
            "float32[3] {1.1, -0, nan}");
}

}  // namespace
}  // namespace opdiff
