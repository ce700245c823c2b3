#include "fuzzers/generate/invalid.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "checker/oracle.h"
#include "core/first_named.h"
#include "fuzzers/generate/generator.h"
#include "ops/control/operators.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

TEST(BreakOneConstraint, OnlyTheLastNodeIsInvalidAndItGivesTheOutputs) {
  const Generator generator(SelectOperators({}).value(), 4);
  Rng rng(1);
  const int count = CaseCount(1000);
  int broken = 0;
  for (int i = 0; i < count; ++i) {
    const Case valid = generator.Fresh(rng).subject();
    if (HasControlFlow(valid)) continue;
    const std::optional<Case> c = BreakOneConstraint(valid, rng);
    if (!c) continue;
    ++broken;
    const Oracle oracle(*c);
    ASSERT_TRUE(absl::IsInvalidArgument(oracle.status())) << ToString(*c);
    ASSERT_THAT(oracle.status().message(), testing::StartsWith(NodePlace(*c, c->nodes.size() - 1)));
    ASSERT_EQ(oracle.JudgeRefusal({}).verdict, Verdict::kAcceptedInvalid) << ToString(*c);
    ASSERT_EQ(c->outputs.at(0).name, FirstNamed(c->nodes.back().outputs));
    for (size_t n = 0; n + 1 < c->nodes.size(); ++n) {
      ASSERT_TRUE(absl::c_linear_search(valid.nodes, c->nodes[n])) << ToString(*c);
    }
  }
  EXPECT_GT(broken, count / 2);
}

TEST(BreakOneConstraint, ReachesEachKindOfRule) {
  const Generator generator(SelectOperators({"Conv", "Gather", "Concat", "Add"}).value(), 1);
  Rng rng(1);
  std::string messages;
  for (int i = 0; i < 1000; ++i) {
    if (const std::optional<Case> c = BreakOneConstraint(generator.Fresh(rng).subject(), rng)) {
      absl::StrAppend(&messages, Evaluate(*c).status().message(), "\n");
    }
  }
  for (const char* rule : {"for rank", "index", "do not broadcast", "like input", "strides",
                           "auto_pad", "group is", ") is missing", "'axis' is missing"}) {
    EXPECT_TRUE(absl::StrContains(messages, rule)) << rule;
  }
}

}  // namespace
}  // namespace opdiff
