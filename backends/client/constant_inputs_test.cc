#include <string>
#include <vector>

#include "backends/client/description.h"
#include "backends/testing/sessions.h"
#include "google/protobuf/text_format.h"
#include "onnx/onnx_pb.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kReshape[] = "operators { name: 'Reshape' constant_inputs: [1, 5] }";

absl::StatusOr<v1::ModelCase> Sent(const Case& c, const std::string& operators = kReshape) {
  v1::DescribeResponse message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      operators + " accepts_untyped_outputs: true sessions { feeds: true symbolic_dims: true }",
      &message));
  const Description description = Description::Read("npu", message).value();
  absl::StatusOr<v1::ModelCase> sent = description.Export(c);
  EXPECT_EQ(description.Admit(c), sent.status());
  return sent;
}

// The names of the model's inputs, which the message must feed.
std::vector<std::string> Fed(const absl::StatusOr<v1::ModelCase>& sent) {
  if (!sent.ok()) return {std::string(sent.status().message())};
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(sent->model()));
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& input : model.graph().input()) names.push_back(input.name());
  EXPECT_EQ(sent->inputs_size(), names.size());
  return names;
}

Case With(std::vector<Node> nodes) {
  return {.opsets = {{kOnnxDomain, 19}, {kLocalDomain, 1}},
          .inputs = {{"x", F32({2}, {1, 2})}, {"s", I64({1}, {-1})}},
          .constants = {{"k", I64({1}, {-1})}},
          .nodes = std::move(nodes),
          .outputs = {{"y"}}};
}

Node Reshape(const std::string& shape, const std::string& output = "y") {
  return {"", "Reshape", {"x", shape}, {output}};
}

Node Copy(const std::string& input) { return {"", "Identity", {input}, {"t"}}; }

TEST(ConstantInputs, AGraphInputBecomesAnInitializer) {
  const absl::StatusOr<v1::ModelCase> sent = Sent(With({Reshape("s")}));
  ASSERT_THAT(Fed(sent), ElementsAre("x"));
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(sent->model()));
  EXPECT_EQ(model.graph().initializer(1).name(), "s");
  EXPECT_THAT(Fed(Sent(With({Reshape("k")}))), ElementsAre("x", "s"));
}

TEST(ConstantInputs, AnOperandMayBeComputedOnlyFromConstants) {
  const absl::Status refusal = Sent(With({Copy("s"), Reshape("t")})).status();
  EXPECT_EQ(refusal,
            Unsupported("it needs input 1 of Reshape as a constant, and the graph computes it"));
  EXPECT_THAT(Fed(Sent(With({Copy("k"), Reshape("t")}))), ElementsAre("x", "s"));
  EXPECT_THAT(Fed(Sent(With({Copy("s"), Reshape("t"), Reshape("s", "z")}))), ElementsAre("x"));
}

TEST(ConstantInputs, EarlierFeedsStayOnlyIfTheyAgreeOnIt) {
  Case c = Continued(With({Reshape("s")}), {F32({1}, {1}), F32({2}, {1, 2})})[1];
  const v1::ModelCase sent = Sent(c).value();
  ASSERT_EQ(sent.earlier_feeds_size(), 1);
  EXPECT_EQ(sent.earlier_feeds(0).inputs_size(), 1);
  c.session.earlier_feeds[0][1].tensor = I64({1}, {1});
  EXPECT_EQ(Sent(c)->earlier_feeds_size(), 0);
}

TEST(ConstantInputs, AreFoundInBodies) {
  const auto around = [](const std::string& domain, const std::string& op,
                         const std::string& formal, const std::string& shape) {
    const Body body({.inputs = {{formal}}, .nodes = {Reshape(shape, "z")}, .outputs = {{"z"}}});
    return Fed(Sent(With({{domain, op, {"s"}, {"y"}, {{"body", body}}}})));
  };
  EXPECT_THAT(around(kOnnxDomain, "Scan", "row", "s"), ElementsAre("x"));
  EXPECT_THAT(around(kOnnxDomain, "Scan", "s", "s"), ElementsAre(HasSubstr("computes it")));
  EXPECT_THAT(around(kLocalDomain, "Function", "shape", "shape"), ElementsAre("x"));
}

TEST(ConstantInputs, AreThoseOfTheLoweredCase) {
  const Case c = OneNode("com.microsoft.FusedConv", {F32({1, 1, 1}, {1}), F32({1, 1, 1}, {2})},
                         {{"activation", std::string("Relu")}});
  const std::string conv = "operators { name: 'Conv' constant_inputs: 1 }";
  EXPECT_THAT(Fed(Sent(c, conv)), ElementsAre(c.inputs[0].name));
  EXPECT_EQ(Fed(Sent(c, conv + "operators { domain: 'com.microsoft' name: 'FusedConv' }")).size(),
            2);
}

}  // namespace
}  // namespace opdiff
