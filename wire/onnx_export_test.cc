#include "wire/onnx_export.h"

#include "onnx/checker.h"
#include "ops/draw/case_builder.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

Case Unary(std::string op, int opset, DType dtype = DType::kFloat32, Attributes attributes = {}) {
  return {.opsets = {{kOnnxDomain, opset}},
          .inputs = {{"x", Tensor(dtype, {2, 3})}},
          .nodes = {{kOnnxDomain, std::move(op), {"x"}, {"y"}, std::move(attributes)}},
          .outputs = {{"y"}}};
}

Case Fill(int64_t idx) {
  return OneNode("tflite.FillFrom", {F32({1, 3}, {1, 2, 3})}, {{"idx", idx}, {"val", 7.0F}});
}

// 0 if the case is unsupported.
int OpsetFor(const Case& c, int newest) {
  const absl::StatusOr<onnx::ModelProto> model = ExportOnnx(c, {.newest_opset = newest});
  return absl::IsUnimplemented(model.status()) ? 0 : model.value().opset_import(0).version();
}

TEST(ExportOnnx, PassesOnnxsCheckerForEveryOperator) {
  Rng rng(1);
  for (const Operator* op : EveryOperator()) {
    const absl::StatusOr<Case> c = GenerateSingle(*op, rng);
    ASSERT_TRUE(c.ok()) << op->name;
    const absl::StatusOr<onnx::ModelProto> model = ExportOnnx(*c);
    if (!op->domain.empty() && absl::IsUnimplemented(model.status())) continue;
    EXPECT_NO_THROW(onnx::checker::check_model(model.value())) << ToString(*c);
  }
}

TEST(ExportOnnx, GivesOutputsARankButNoDimensions) {
  Case unknown = Unary("Unknown", 19);
  EXPECT_FALSE(ExportOnnx(unknown)->graph().output(0).has_type());
  unknown.outputs[0].recorded = Tensor(DType::kFloat32, {4, 5});
  for (const Case& c : {Fill(1), unknown}) {
    const auto type = ExportOnnx(c)->graph().output(0).type().tensor_type();
    EXPECT_EQ(type.elem_type(), onnx::TensorProto::FLOAT);
    ASSERT_EQ(type.shape().dim_size(), 2);
    EXPECT_FALSE(type.shape().dim(1).has_dim_value());
    EXPECT_FALSE(ExportOnnx(c, {.typed_outputs = false})->graph().output(0).has_type());
  }
}

TEST(ExportOnnx, LowersUnlessTheReaderHasTheOperatorForThatType) {
  const auto having = [](DType dtype) {
    return ExportOptions{.native = {{{kTfliteDomain, "FillFrom"}, DTypeSet{dtype}}}};
  };
  EXPECT_EQ(ExportOnnx(Fill(1), having(DType::kFloat32))->graph().node(0).op_type(), "FillFrom");
  EXPECT_EQ(ExportOnnx(Fill(1), having(DType::kFloat16))->graph().node(0).domain(), "");
  EXPECT_TRUE(ExportOnnx(Fill(9), having(DType::kFloat32)).ok());
  EXPECT_TRUE(absl::IsUnimplemented(ExportOnnx(Fill(9)).status()));
}

TEST(ExportOnnx, TakesAnOlderOpsetOnlyWhereItMeansTheSame) {
  EXPECT_EQ(OpsetFor(Unary("Abs", 15), 20), 15);
  EXPECT_EQ(OpsetFor(Unary("Abs", 25), 14), 14);
  // Opset 22 added bfloat16.
  EXPECT_EQ(OpsetFor(Unary("Sin", 22), 21), 21);
  EXPECT_EQ(OpsetFor(Unary("Sin", 22, DType::kBFloat16), 21), 0);
  EXPECT_EQ(OpsetFor(Unary("Cast", 25, DType::kFloat32, {{"to", int64_t{6}}}), 17), 17);
  // Opset 21 added int4, and 24 changed what infinity becomes in the FNUZ types.
  EXPECT_EQ(OpsetFor(Unary("Cast", 21, DType::kFloat32, {{"to", int64_t{22}}}), 20), 0);
  EXPECT_EQ(OpsetFor(Unary("Cast", 24, DType::kFloat32, {{"to", int64_t{18}}}), 23), 0);
  EXPECT_EQ(OpsetFor(Unary("Softmax", 13), 12), 0);
  EXPECT_EQ(OpsetFor(Unary("Gelu", 20), 19), 0);
  EXPECT_EQ(OpsetFor(Unary("Abs", 1000), 19), 0);
}

TEST(ExportOnnx, DeclaresATypeThatNoInputDecides) {
  const Tensor x(DType::kFloat16, {1, 1, 1});
  const Case c =
      OneNode("com.microsoft.MultiHeadAttention", {x, x, x}, {{"num_heads", int64_t{1}}}, 0, 4);
  const ExportOptions options = {.native = {{{kMicrosoftDomain, "MultiHeadAttention"}, kEveryType}},
                                 .typed_outputs = false};
  const onnx::GraphProto graph = ExportOnnx(c, options).value().graph();
  EXPECT_FALSE(graph.output(0).has_type());
  EXPECT_EQ(graph.output(3).type().tensor_type().elem_type(), onnx::TensorProto::FLOAT16);
}

TEST(ExportOnnx, MatchesTheIrVersionToTheOpset) {
  EXPECT_EQ(ExportOnnx(Unary("Abs", 7))->ir_version(), 4);
  EXPECT_EQ(ExportOnnx(Unary("Abs", 18))->ir_version(), 8);
  EXPECT_EQ(ExportOnnx(Unary("Abs", 25))->ir_version(), 13);
  EXPECT_EQ(ExportOnnx(Unary("Abs", 25), {.newest_opset = 21})->ir_version(), 10);
  EXPECT_EQ(ExportOnnx(Unary("Abs", 25), {.newest_ir_version = 11})->ir_version(), 11);
}

TEST(ExportOnnx, RefusesAFunctionWhoseConstantTheOpsetCannotHold) {
  const Graph body{.constants = {{"c", Tensor(DType::kInt4, {2})}},
                   .nodes = {{"", "Identity", {"c"}, {"r"}}},
                   .outputs = {{"r"}}};
  Case c{.opsets = {{"", 19}, {kLocalDomain, 1}},
         .nodes = {{kLocalDomain, "Function", {}, {"y"}, {{"body", Body(body)}}}},
         .outputs = {{"y"}}};
  EXPECT_TRUE(absl::IsUnimplemented(ExportOnnx(c).status()));
  c.opsets[""] = 21;
  EXPECT_TRUE(ExportOnnx(c).ok());
}

}  // namespace
}  // namespace opdiff
