#include "fuzzers/generate/seeds.h"

#include <set>

#include "absl/strings/str_join.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum DType;
using ::testing::ElementsAre;

const Operator* Onnx(std::string_view name) { return FindOperator(kOnnxDomain, name); }

Generator Limited(const std::vector<std::string>& ops, const std::vector<Signature>& signatures) {
  std::vector<const Operator*> selected;
  for (const std::string& name : ops) selected.push_back(Onnx(name));
  return {selected, 4, TypeLimits::For(signatures).value()};
}

// "Cast int8 float16" for each node: the types of its first input and its first output.
void AddKinds(const Case& c, std::set<std::string>& kinds) {
  const Evaluator values = Evaluate(c).value();
  const auto type = [&](const std::string& name) { return Name(values.Find(name)->dtype()); };
  for (const Node& node : c.nodes) {
    kinds.insert(absl::StrCat(node.op, " ", type(node.inputs[0]), " ", type(node.outputs[0])));
    if (node.op == "Gemm" && node.inputs.size() > 2) kinds.insert("Gemm with a bias");
  }
}

TEST(TypeLimits, FreshCasesMutantsAndCrossesHaveEveryListedCombinationAndNoOther) {
  const Generator generator =
      Limited({"Add", "Cast", "Gemm", "Relu"},
              {{Onnx("Add"), {{{{kFloat16}}}, {{{kInt8}}}}},
               {Onnx("Cast"), {{{{kInt8}}, {{kFloat16}}}, {{{kFloat16}}, {{kBool}}}}},
               {Onnx("Gemm"), {{{{kBFloat16}, {kBFloat16}, {}}}}},
               {Onnx("Relu"), {{{{kFloat16}}}}}});
  Rng rng(1);
  std::set<std::string> kinds[3];
  int graphs = 0;
  for (int i = 0; i < 300; ++i) {
    const Oracle fresh = generator.Fresh(rng);
    const Oracle mutant = generator.Mutate(fresh, rng);
    AddKinds(fresh.subject(), kinds[0]);
    AddKinds(mutant.subject(), kinds[1]);
    AddKinds(generator.Cross(mutant, generator.Fresh(rng), rng).subject(), kinds[2]);
    graphs += fresh.subject().nodes.size() > 1 ? 1 : 0;
  }
  EXPECT_THAT(kinds, testing::Each(ElementsAre("Add float16 float16", "Add int8 int8",
                                               "Cast float16 bool", "Cast int8 float16",
                                               "Gemm bfloat16 bfloat16", "Relu float16 float16")));
  EXPECT_GT(graphs, 60);
}

TEST(TypeLimits, OperatorsWithoutASignatureStayFree) {
  const Generator generator = Limited({"Abs", "Neg"}, {{Onnx("Abs"), {{{{kInt16}}}}}});
  Rng rng(1);
  std::set<std::string> kinds;
  for (int i = 0; i < 300; ++i)
    AddKinds(generator.Mutate(generator.Fresh(rng), rng).subject(), kinds);
  EXPECT_THAT(absl::StrJoin(kinds, ","), testing::StartsWith("Abs int16 int16,Neg "));
  EXPECT_GT(kinds.size(), 6);
}

TEST(TypeLimits, AdmitNothingThatOnlyOnnxAllows) {
  const Generator generator = Limited({"ReduceSum"}, {{Onnx("ReduceSum"), {{{{kFloat32}}}}}});
  const Tensor x = F32({2}, {1, 2});
  EXPECT_TRUE(generator.Covers(OneNode("ReduceSum", {x, I64({1}, {0})})));
  EXPECT_FALSE(generator.Covers(OneNode("ReduceSum", {x, I64({0}, {})})));
}

TEST(TypeLimits, RefusesWhatCannotBeDrawn) {
  EXPECT_FALSE(TypeLimits::For({{Onnx("Sqrt"), {{{{kInt8}}}}}}).ok());
  EXPECT_FALSE(TypeLimits::For({{Onnx("RMSNormalization"), {{{{kFloat16}, {kFloat32}}}}}}).ok());
}

std::vector<Case> Adapted(const Case& c, const Generator& generator) {
  EXPECT_FALSE(IsSeed(c, generator));
  Rng rng(1);
  std::vector<Case> seeds = AdaptedSeeds(c, generator, rng);
  for (const Case& seed : seeds) EXPECT_TRUE(IsSeed(seed, generator));
  return seeds;
}

Generator Everything() { return {SelectOperators({}).value(), 4}; }

TEST(Seeds, ALargeCaseKeepsItsAttributes) {
  const Attributes attributes = {{"pads", Dims{2, 0, 1, 1}}, {"strides", Dims{2, 1}}};
  const Case c = OneNode(
      "Conv", {Tensor(kFloat16, {1, 64, 224, 224}), Tensor(kFloat16, {128, 64, 3, 3})}, attributes);
  const Case seed = Adapted(c, Everything()).at(0);
  EXPECT_EQ(seed.nodes.at(0).attributes, attributes);
  EXPECT_EQ(seed.inputs.at(1).tensor.type(), (TensorType{kFloat16, {8, 8, 3, 3}}));
}

TEST(Seeds, AnOldCaseMovesToAGeneratedOpset) {
  const Tensor x = F32({2}, {1, 2});
  const Case seed =
      Adapted(OneNode("Add", {x, x}, {{"broadcast", int64_t{1}}}, 1), Everything()).at(0);
  EXPECT_EQ(seed.opsets.at(""), kOldestOnnxOpset);
  EXPECT_EQ(seed.inputs.at(0).tensor, x);
}

TEST(Seeds, UnknownNodesAreLeftOutAndLongGraphsAreCut) {
  Case c = OneNode("Neg", {F32({2}, {1, 2})});
  for (int i = 0; i < 5000; ++i) {
    c.nodes.push_back(
        {kOnnxDomain, i == 3 ? "Frob" : "Neg", c.nodes.back().outputs, {absl::StrCat("t", i)}});
  }
  EXPECT_EQ(Adapted(c, Everything()).size(), 8);
  EXPECT_THAT(Adapted(OneNode("acme.Frob", {F32({}, {1})}), Everything()), testing::IsEmpty());
}

TEST(Seeds, ACaseOfAnUnlistedTypeGetsAListedOne) {
  const Generator generator = Limited({"Abs"}, {{Onnx("Abs"), {{{{kBFloat16}}}}}});
  const Case seed = Adapted(OneNode("Abs", {F32({2}, {1, -2})}, {}, 7), generator).at(0);
  EXPECT_EQ(seed.inputs.at(0).tensor, Tensor::FromFloats(kBFloat16, {2}, {1, -2}));
}

}  // namespace
}  // namespace opdiff
