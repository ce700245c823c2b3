#include "fuzzers/generate/generator.h"

#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "checker/oracle.h"
#include "ops/control/operators.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

Generator Everything(int max_nodes) { return {SelectOperators({}).value(), max_nodes}; }

TEST(Generator, MutantsAndCrossesStayValidAndSmall) {
  const Generator generator = Everything(4);
  Rng rng(1);
  Oracle drawn = generator.Fresh(rng);
  int changed = 0;
  const int count = CaseCount(3000);
  for (int i = 0; i < count; ++i) {
    const Oracle before = i % 10 == 0 ? generator.Graph(i % 4 + 1, rng) : drawn;
    drawn = i % 7 == 0 ? generator.Cross(before, generator.Graph(2, rng), rng)
                       : generator.Mutate(before, rng);
    const Case& parent = before.subject();
    const Case& c = drawn.subject();
    ASSERT_EQ(Refusal(c), "") << ToString(c);
    ASSERT_LE(c.nodes.size(), std::max<size_t>(parent.nodes.size(), HasControlFlow(c) ? 64 : 48));
    changed += c != parent ? 1 : 0;
  }
  EXPECT_GT(changed, count * 0.95);
}

TEST(Generator, ValuesFromDrawingAreThoseOfANewEvaluation) {
  const Generator generator = Everything(4);
  Rng rng(2);
  for (int i = 0; i < CaseCount(1500); ++i) {
    const Oracle drawn = i % 2 ? generator.Fresh(rng) : generator.Mutate(generator.Fresh(rng), rng);
    const Oracle anew(drawn.subject());
    ASSERT_EQ(drawn.questions(), anew.questions()) << ToString(drawn.subject());
    for (size_t k = 0; k < anew.expected().size(); ++k) {
      const Bounded& y = anew.expected()[k];
      ASSERT_EQ(drawn.expected()[k].nominal(), y.nominal()) << ToString(drawn.subject());
      if (y.size() > 0) ASSERT_EQ(drawn.expected()[k].Describe(0), y.Describe(0));
    }
  }
}

TEST(Generator, ASeedNamesItsCases) {
  Rng first(7);
  Rng second(7);
  const Generator one = Everything(5);
  const Generator other = Everything(5);
  for (int i = 0; i < 100; ++i)
    ASSERT_EQ(one.Fresh(first).subject(), other.Fresh(second).subject());
}

TEST(Generator, GraphsReachTheirSizeAndRebuildFromTheirPlan) {
  Rng rng(1);
  const Generator generator = Everything(5);
  int full = 0;
  for (int i = 0; i < 200; ++i) {
    const Case c = generator.Graph(5, rng).subject();
    full += c.nodes.size() == 5 ? 1 : 0;
    ASSERT_EQ(Build(PlanOf(c, Evaluate(c).value()), rng).value(), c);
  }
  EXPECT_GT(full, 180);
}

TEST(Generator, MostOutputsAreDecisiveAndFewAreEmpty) {
  const Generator generator = Everything(5);
  Rng rng(1);
  for (const auto& [nodes, share] : {std::pair{1, 0.9}, {5, 0.8}}) {
    Decisiveness total;
    int empty = 0;
    for (int i = 0; i < 1000; ++i) {
      const Decisiveness count = generator.Graph(nodes, rng).CountDecisive();
      total.elements += count.elements;
      total.decisive += count.decisive;
      empty += count.elements == 0 ? 1 : 0;
    }
    EXPECT_GT(total.decisive, share * total.elements) << nodes;
    EXPECT_LT(empty, 100) << nodes;
  }
}

TEST(Generator, EveryOperatorThatTakesDataFollowsOthers) {
  const Generator generator = Everything(5);
  Rng rng(1);
  std::map<std::string, int> consumers;
  // An even share would be 240 for each operator.
  for (size_t i = 0; i < 60 * Operators().size(); ++i) {
    const Case c = generator.Graph(5, rng).subject();
    const auto computed = [&](const std::string& x) { return !x.empty() && !FindLeaf(c, x); };
    for (const Node& node : c.nodes) consumers[node.op] += absl::c_any_of(node.inputs, computed);
  }
  for (const Operator& op : Operators()) {
    // An operator of these integers alone takes a shape or a length.
    if (op.schemas.back().inputs.empty() ||
        (op.Types() - DTypeSet{DType::kInt64, DType::kInt32}).empty())
      continue;
    // Few computed values have the dims or the range that these need.
    if (std::set<std::string>{"Bernoulli", "Col2Im", "GroupQueryAttention", "NonMaxSuppression"}
            .contains(op.name))
      continue;
    EXPECT_GE(consumers[op.name], 4) << op.name;
  }
}

TEST(Generator, MutantsStayConnected) {
  const Generator generator = Everything(5);
  Rng rng(1);
  int apart = 0;
  for (int i = 0; i < 500; ++i) {
    const Case mutant = generator.Mutate(generator.Graph(4, rng), rng).subject();
    // An empty optional value, for one, shares nothing with the rest.
    apart += !HasControlFlow(mutant) && CountParts(mutant) > 1 ? 1 : 0;
  }
  EXPECT_LE(apart, 1);
}

TEST(CountParts, NodesAreJoinedByAnyValueThatTheyShare) {
  Case c{
      .nodes = {{.inputs = {"a", ""}, .outputs = {"b"}}, {.inputs = {"c", ""}, .outputs = {"d"}}}};
  EXPECT_EQ(CountParts(c), 2);
  c.nodes.push_back({.inputs = {"a", "d"}, .outputs = {"e"}});
  EXPECT_EQ(CountParts(c), 1);
}

TEST(SelectOperators, TakesNamesAndFamilies) {
  EXPECT_EQ(SelectOperators({"tflite.FillFrom", "FillFrom"})->size(), 1);
  EXPECT_GT(SelectOperators({"movement"})->size(), 1);
  EXPECT_THAT(SelectOperators({"fillfrom"}).status().message(),
              testing::HasSubstr("did you mean FillFrom?"));
}

}  // namespace
}  // namespace opdiff
