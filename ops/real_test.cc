#include "ops/real.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "core/rng.h"
#include "gtest/gtest.h"

namespace opdiff {
namespace {

Real Single(double value) { return Real::Element(DType::kFloat32, static_cast<float>(value)); }
Real Double(double value) { return Real::Element(DType::kFloat64, value); }

TEST(Real, OneOperationIsCorrectlyRounded) {
  const Real quotient = Single(1) / Single(3);
  EXPECT_TRUE(quotient.Contains(1.0F / 3));
  EXPECT_FALSE(quotient.Contains(std::nextafter(1.0F / 3, 0.0F)));
  EXPECT_FALSE(quotient.Contains(std::nextafter(1.0F / 3, 1.0F)));
}

TEST(Real, ChainsMayBeRearranged) {
  Rng rng(1);
  for (int i = 0; i < 2000; ++i) {
    const auto a = static_cast<float>(rng.Uniform(-9, 9));
    const auto b = static_cast<float>(rng.Uniform(-9, 9));
    const auto c = static_cast<float>(rng.Uniform(-9, 9));
    ASSERT_TRUE(((Single(a) + Single(b)) * Single(c)).Contains(a * c + b * c));
    ASSERT_TRUE((Single(a) * Single(b) + Single(c)).Contains(std::fma(a, b, c)));
    ASSERT_TRUE((Single(a) * Single(b) / Single(c)).Contains(a * (b * (1 / c))));
  }
}

TEST(Real, AScaleFoldedIntoWeightsMayOverflow) {
  RealSum convolved(DType::kFloat32);
  convolved.AddProduct(Single(0), Single(3e38));
  EXPECT_TRUE((convolved.Total() * Single(2)).Contains(0 * (3e38F * 2)));
  EXPECT_TRUE((convolved.Total() * Single(0.5)).point());

  RealSum scaled(DType::kFloat32);
  scaled.AddProduct(Single(3e38) / Single(4), Single(2));
  EXPECT_TRUE(scaled.Total().Contains(3e38F * 2 / 4));
}

TEST(Real, TermsThatOverflowOnlyTogetherVanishOverInfinity) {
  EXPECT_TRUE(((Double(1.5e308) - Double(1e308)) / Double(INFINITY)).Contains(0));
}

TEST(Real, EitherSideOfAStepIsLegal) {
  const Real floor =
      Image(Single(1) / Single(41) * Single(41), [](double x) { return std::floor(x); });
  EXPECT_EQ(floor.lo, 0);
  EXPECT_EQ(floor.hi, 1);
}

TEST(Real, TracksNanAndSubnormals) {
  EXPECT_TRUE((Single(INFINITY) - Single(INFINITY)).only_nan());
  EXPECT_TRUE((Single(0) * Single(INFINITY)).only_nan());
  EXPECT_TRUE((Single(1e-40) * Single(1e10)).Contains(0));
  EXPECT_TRUE(Max(Single(NAN), Single(1), NanRule::kIgnore).point());
}

TEST(RealSum, IsExactOnDyadicData) {
  RealSum sum(DType::kFloat32);
  for (int i = 0; i < 1000; ++i) sum.AddProduct(Single(i % 7 - 3), Single(0.25));
  EXPECT_TRUE(sum.Total().point());
}

TEST(RealSum, AllowsEveryOrderAndLittleMore) {
  Rng rng(1);
  std::vector<float> terms(50);
  RealSum sum(DType::kFloat32);
  for (float& term : terms) sum.Add(Single(term = static_cast<float>(rng.Uniform(0, 1))));
  const Real total = sum.Total();
  EXPECT_TRUE(total.Contains(std::accumulate(terms.begin(), terms.end(), 0.0F)));
  std::ranges::sort(terms);
  EXPECT_TRUE(total.Contains(std::accumulate(terms.rbegin(), terms.rend(), 0.0F)));
  EXPECT_FALSE(total.Contains(total.value * (1 + 1e-5)));
}

TEST(RealSum, MayOverflowInSomeOrder) {
  RealSum sum(DType::kFloat32);
  for (const double term : {3e38, -3e38, 3e38}) sum.Add(Single(term));
  EXPECT_TRUE(sum.Total().Contains(INFINITY));
}

TEST(RealSum, MayOverflowAgainstTheSignOfAHugeProduct) {
  RealSum sum(DType::kFloat32);
  sum.AddProduct(Single(0x1p127), Single(-4));
  sum.AddProduct(Single(0x1p127), Single(0x1p127));
  EXPECT_TRUE(sum.Total().Contains(std::fma(0x1p127F, 0x1p127F, -INFINITY)));
}

TEST(RealSum, AFusedProductNeedNotOverflowThoughAFactorMayHave) {
  constexpr double kMax = std::numeric_limits<double>::max();
  const Real factor = Hull(Double(kMax), Double(INFINITY));
  RealSum sum(DType::kFloat64);
  sum.Add(Double(-INFINITY));
  sum.AddProduct(factor, Double(2));
  EXPECT_TRUE(sum.Total().Contains(std::fma(kMax, 2, -INFINITY)));
  EXPECT_TRUE((Double(-INFINITY) + factor * Double(2)).Contains(std::fma(kMax, 2, -INFINITY)));
}

TEST(RealSum, AFusedProductNeedNotOverflowAgainstAnInfinity) {
  RealSum sum(DType::kFloat64);
  sum.Add(Double(INFINITY));
  sum.AddProduct(Double(1e308), Double(-8));
  EXPECT_TRUE(sum.Total().Contains(std::fma(1e308, -8, INFINITY)));
  EXPECT_TRUE(sum.Total().Contains(NAN));
}

TEST(RealSum, AFusedProductNeedNotUnderflow) {
  constexpr double kLeast = std::numeric_limits<double>::denorm_min();
  RealSum sum(DType::kFloat64);
  sum.AddProduct(Double(kLeast), Double(1));
  sum.AddProduct(Double(kLeast), Double(0.5));
  EXPECT_TRUE(sum.Total().Contains(std::fma(kLeast, 0.5, kLeast)));
  EXPECT_FALSE(sum.Total().Contains(1e-300));
}

// As when a Mul is folded into the weights of a Conv.
TEST(RealSum, AnInfiniteFactorMayMoveIn) {
  RealSum sum(DType::kFloat32);
  sum.AddProduct(Single(3), Single(1));
  sum.AddProduct(Single(-2), Single(1));
  EXPECT_TRUE((sum.Total() * Single(INFINITY)).Contains(NAN));
  EXPECT_TRUE((sum.Total() / Single(0)).Contains(NAN));
  EXPECT_FALSE((Single(1) * Single(INFINITY)).Contains(NAN));
}

// As when a scale before a MatMul becomes its alpha.
TEST(RealSum, AnInfiniteFactorMayMoveOut) {
  const auto dot = [](const Real& first, const Real& second) {
    RealSum sum(DType::kFloat32);
    sum.AddProduct(first, Single(1));
    sum.AddProduct(second, Single(1));
    return sum.Total();
  };
  const Real infinity = Single(INFINITY);
  EXPECT_TRUE(dot(Single(0) / Single(0), Single(2) / Single(0)).Contains(INFINITY));
  EXPECT_TRUE(dot(Single(3) * infinity, Single(-2) * infinity).Contains(INFINITY));
  EXPECT_TRUE(dot(infinity, -infinity).only_nan());
  EXPECT_TRUE(dot(Single(NAN) * Single(2), Single(1)).only_nan());
}

TEST(Integer, OverflowAllowsAnything) {
  const Integer sum = Integer::Constant(DType::kInt8, 100) + Integer::Constant(DType::kInt8, 100);
  EXPECT_TRUE(sum.value == -56 && sum.Contains(127) && sum.Contains(-128));
}

TEST(Real, TheSquareOfHugeTermsThatCancelMayBeZero) {
  const Real largest = Double(std::numeric_limits<double>::max());
  const Real zero = largest - largest;
  EXPECT_TRUE((zero * zero).Contains(0));
}

TEST(Real, AFusedFloat64ProductNeedNotOverflow) {
  const Real huge = Double(1e300);
  const Real infinity = Double(INFINITY);
  EXPECT_TRUE((infinity - huge * huge).Contains(std::fma(-1e300, 1e300, INFINITY)));
  EXPECT_TRUE((infinity - infinity * huge).only_nan());
}

}  // namespace
}  // namespace opdiff
