#include "fuzzers/generate/nest.h"

#include <algorithm>

#include "corpus/json/case_json.h"
#include "fuzzers/generate/generator.h"
#include "fuzzers/generate/invalid.h"
#include "ops/control/operators.h"
#include "ops/testing/cases.h"
#include "wire/messages.h"
#include "wire/onnx_export.h"
#include "wire/onnx_import.h"

namespace opdiff {
namespace {

class Nested : public testing::TestWithParam<const Operator*> {
 protected:
  Case Next() { return generator_.Fresh(rng_).subject(); }

  Generator generator_{{GetParam()}, 4};
  Rng rng_{1};
};

INSTANTIATE_TEST_SUITE_P(Every, Nested,
                         testing::ValuesIn(*SelectOperators({"control", "sequence"})),
                         OperatorTestName);

TEST_P(Nested, CasesAndTheirMutantsAreValidAndHaveTheOperator) {
  for (int i = 0; i < CaseCount(40); ++i) {
    const Case c = i % 2 == 0 ? Next() : generator_.Mutate(Oracle(Next()), rng_).subject();
    ASSERT_EQ(Refusal(c), "") << ToString(c);
    ASSERT_GT(std::ranges::count(WithNestedNodes(c.nodes), GetParam()->name, &Node::op), 0)
        << ToString(c);
  }
}

TEST_P(Nested, SurvivesEveryFormat) {
  for (int i = 0; i < CaseCount(20); ++i) {
    const Case c = Next();
    ASSERT_EQ(FromProto(ToProto(c)).value(), c);
    ASSERT_EQ(WriteCaseJson(ReadCaseJson(WriteCaseJson(c)).value()), WriteCaseJson(c));
    const Case imported = ImportOnnx(ExportOnnx(c).value(), c.inputs).value();
    ASSERT_EQ(Illegal(c, Interpret(imported, RunReference).value()), "") << ToString(c);
  }
}

TEST(Nest, BodiesReadOuterValuesAndAreNestedInOthers) {
  const Generator generator(*SelectOperators({"control"}), 4);
  Rng rng(2);
  int capturing = 0;
  int deep = 0;
  int broken = 0;
  for (int i = 0; i < 200; ++i) {
    const Case c = generator.Fresh(rng).subject();
    for (const Node& node : c.nodes) {
      capturing += ValuesRead(node).size() > node.inputs.size() ? 1 : 0;
      for (const Graph* body : BodiesOf(node))
        deep += HasControlFlow({.nodes = body->nodes}) ? 1 : 0;
    }
    if (const std::optional<Case> invalid = BreakOneConstraint(c, rng)) {
      ASSERT_TRUE(absl::IsInvalidArgument(Evaluate(*invalid).status())) << ToString(*invalid);
      ++broken;
    }
  }
  EXPECT_GT(capturing, 60);
  EXPECT_GT(deep, 10);
  EXPECT_GT(broken, 150);
}

}  // namespace
}  // namespace opdiff
