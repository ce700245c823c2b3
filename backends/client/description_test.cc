#include "backends/client/description.h"

#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "ops/operator.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<Description> Described(const std::string& text) {
  v1::DescribeResponse message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return Description::Read("npu:fast", message);
}

// Empty if the case is sent.
std::string Refusal(const std::string& description, const Case& c) {
  return std::string(Described(description).value().Export(c).status().message());
}

Case Abs() { return OneNode("Abs", {F32({1}, {1})}); }

TEST(Description, GivesTheInfo) {
  const BackendInfo info = Described("version: '2' precision { extra_ulps: 3 }").value().info();
  EXPECT_EQ(info.family, "npu");
  EXPECT_EQ(info.version, "2");
  EXPECT_EQ(info.precision.extra_ulps, 3);
}

TEST(Description, RefusesNonsense) {
  for (const char* text : {"precision { extra_ulps: -1 }", "oldest_opset: 14 newest_opset: 13",
                           "newest_opset: -1", "only_listed_operators: true", "dtypes: 99",
                           "operators { name: 'Abs' constant_inputs: -1 }"}) {
    EXPECT_THAT(Described(text).status().message(), HasSubstr("backend npu:fast: ")) << text;
  }
}

TEST(Description, KeepsToListedOperatorsOnlyWhenAsked) {
  EXPECT_EQ(Refusal("operators { name: 'Neg' }", Abs()), "");
  EXPECT_EQ(Refusal("only_listed_operators: true operators { name: 'Neg' }", Abs()),
            "it does not list Abs");
  const std::string ints = "only_listed_operators: true operators { name: 'Abs' dtypes: 6 }";
  EXPECT_EQ(Refusal(ints, Abs()), "it does not list Abs for float32");
  EXPECT_EQ(Refusal(ints + "operators { name: 'Abs' dtypes: 1 }", Abs()), "");
}

TEST(Description, KeepsComputedTensorsToItsTypes) {
  EXPECT_EQ(Refusal("dtypes: 1", Abs()), "");
  EXPECT_EQ(Refusal("dtypes: 6", Abs()), "it does not list the type float32");
  EXPECT_EQ(Refusal("dtypes: 1", OneNode("IsNaN", {F32({1}, {1})})),
            "it does not list the type bool");
}

TEST(Description, SendsANarrowTypeOnlyIfItIsListed) {
  const auto cast = [](DType to) { return Attributes{{"to", static_cast<int64_t>(to)}}; };
  const Case inside =
      Then(OneNode("Cast", {F32({1}, {1})}, cast(DType::kInt4)), "Cast", {}, cast(DType::kFloat32));
  const Case fed = OneNode("Identity", {Tensor(DType::kFloat8E5M2, {1})});
  EXPECT_EQ(Refusal("", inside), "it does not list the type int4");
  EXPECT_EQ(Refusal("", fed), "it does not list the type float8_e5m2");
  EXPECT_EQ(Refusal("dtypes: [1, 22]", inside), "");
  EXPECT_EQ(Refusal("dtypes: 19 only_listed_operators: true operators { name: 'Identity' }", fed),
            "");
  EXPECT_EQ(Refusal("dtypes: [1, 22]", fed), "it does not list the type float8_e5m2");
}

TEST(Description, KeepsToItsOldestOpset) {
  Case c = Abs();
  c.opsets[kOnnxDomain] = 12;
  EXPECT_EQ(Refusal("oldest_opset: 12", c), "");
  EXPECT_EQ(Refusal("oldest_opset: 13", c), "opset 12 is before its oldest, 13");
}

TEST(Description, ListsAnOperatorWhoseLoweringItRuns) {
  const Description conv =
      Described("only_listed_operators: true operators { name: 'Conv' } operators { name: 'Relu' }")
          .value();
  EXPECT_TRUE(conv.Lists(*FindOperator(kMicrosoftDomain, "FusedConv")));
  EXPECT_FALSE(conv.Lists(*FindOperator(kTosaDomain, "GATHER")));
  EXPECT_FALSE(conv.Lists(*FindOperator(kOnnxDomain, "Abs")));
}

}  // namespace
}  // namespace opdiff
