#include "backends/highway/backend.h"

#include "ops/case_builder.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

class Highway : public testing::TestWithParam<const Operator*> {};

INSTANTIATE_TEST_SUITE_P(Every, Highway, testing::ValuesIn(EveryOperator()), OperatorTestName);

TEST_P(Highway, EveryTargetIsWithinTheOracle) {
  Rng rng(2);
  for (const std::string& name : HighwayTargetNames()) {
    const std::unique_ptr<Backend> backend = MakeHighwayBackend(name).value();
    for (int i = 0; i < CaseCount(150); ++i) {
      const Case c = GenerateSingle(*GetParam(), rng).value();
      const Outcome outcome = backend->Run({c}, {})[0];
      ASSERT_EQ(outcome.detail, "") << name << "\n" << ToString(c);
      ASSERT_EQ(Illegal(c, outcome.outputs), "") << name << "\n" << ToString(c);
    }
  }
}

TEST(HighwayNames, IncludeThePortableTargetAndNoOthers) {
  EXPECT_THAT(HighwayTargetNames(), testing::Contains("highway:emu128"));
  EXPECT_THAT(MakeHighwayBackend("highway:z80").status().message(),
              testing::HasSubstr("does not run highway:z80"));
}

}  // namespace
}  // namespace opdiff
