#include "fuzzers/generator.h"

#include "ops/testing/cases.h"

namespace opdiff {
namespace {

Generator Everything(int max_nodes) { return {SelectOperators({}).value(), max_nodes}; }

TEST(Generator, MutantsAndCrossesStayValidAndSmall) {
  const Generator generator = Everything(4);
  Rng rng(1);
  Case c = generator.Fresh(rng);
  int changed = 0;
  const int count = CaseCount(3000);
  for (int i = 0; i < count; ++i) {
    const Case parent = i % 10 == 0 ? generator.Graph(i % 4 + 1, rng) : c;
    c = i % 7 == 0 ? generator.Cross(parent, generator.Graph(2, rng), rng)
                   : generator.Mutate(parent, rng);
    ASSERT_EQ(Refusal(c), "") << ToString(c);
    ASSERT_LE(c.nodes.size(), std::max<size_t>(parent.nodes.size(), 24));
    changed += c != parent ? 1 : 0;
  }
  EXPECT_GT(changed, count * 0.95);
}

TEST(Generator, ASeedNamesItsCases) {
  Rng first(7);
  Rng second(7);
  for (int i = 0; i < 100; ++i) ASSERT_EQ(Everything(5).Fresh(first), Everything(5).Fresh(second));
}

TEST(Generator, GraphsReachTheirSizeAndRebuildFromTheirPlan) {
  Rng rng(1);
  int full = 0;
  for (int i = 0; i < 200; ++i) {
    const Case c = Everything(5).Graph(5, rng);
    full += c.nodes.size() == 5 ? 1 : 0;
    ASSERT_EQ(Build(PlanOf(c, Evaluate(c).value()), rng).value(), c);
  }
  EXPECT_GT(full, 180);
}

TEST(SelectOperators, TakesNamesAndFamilies) {
  EXPECT_EQ(SelectOperators({"tflite.FillFrom", "FillFrom"})->size(), 1);
  EXPECT_GT(SelectOperators({"movement"})->size(), 1);
  EXPECT_THAT(SelectOperators({"fillfrom"}).status().message(),
              testing::HasSubstr("did you mean FillFrom?"));
}

}  // namespace
}  // namespace opdiff
