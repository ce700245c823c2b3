#include "wire/precision.h"

#include <cmath>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace opdiff {
namespace {

using ::testing::HasSubstr;

std::string Refusal(const v1::Precision& message) {
  return std::string(FromProto(message).status().message());
}

TEST(Precision, SurvivesTheWireAndReadsWell) {
  const Precision all = {DType::kFloat16, Precision::Operands::kTf32, 2.5};
  EXPECT_TRUE(*FromProto(ToProto(all)) == all);
  EXPECT_EQ(ToProto(all).matmul(), v1::Precision::OPERANDS_TF32);
  EXPECT_EQ(ToString(all), "float16 accumulator, TF32 matmul operands, 2.5 extra ULPs");
  EXPECT_TRUE(*FromProto(v1::Precision()) == Precision());
  EXPECT_EQ(ToString(Precision()), "strict");
}

TEST(Precision, NonsenseIsRefused) {
  EXPECT_THAT(Refusal(ToProto({.accumulator = DType::kInt32})), HasSubstr("accumulator is int32"));
  for (const double ulps : {-1.0, 1e9, double{NAN}, double{INFINITY}}) {
    EXPECT_THAT(Refusal(ToProto({.extra_ulps = ulps})), HasSubstr("expected 0 to 65536"));
  }
  v1::Precision message;
  message.set_matmul(static_cast<v1::Precision::Operands>(9));
  EXPECT_THAT(Refusal(message), HasSubstr("matmul is 9"));
  message.set_accumulator(static_cast<v1::DType>(99));
  EXPECT_THAT(Refusal(message), HasSubstr("accumulator is 99"));
}

}  // namespace
}  // namespace opdiff
