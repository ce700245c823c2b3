#include "triage/shrink/control_flow.h"

#include <algorithm>

#include "backends/local.h"
#include "fuzzers/generate/generator.h"
#include "ops/control/operators.h"
#include "ops/testing/cases.h"
#include "triage/group/kinship.h"
#include "triage/reducer.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;

// Turns Add into Sub: everywhere if `active`, and else only in the body of
// a Loop.
std::vector<Node> Swapped(std::vector<Node> nodes, bool active) {
  for (Node& node : nodes) {
    if (active && node.op == "Add") node.op = "Sub";
    for (auto& [name, value] : node.attributes) {
      if (!std::holds_alternative<Body>(value)) continue;
      Graph body = *std::get<Body>(value);
      body.nodes = Swapped(body.nodes, active || node.op == "Loop");
      value = Body(body);
    }
  }
  return nodes;
}

std::vector<v1::Failure> Findings(bool only_in_loops) {
  const auto backend = MakeLocalBackend({"bad", "bad", "1"}, [=](Case c) {
    c.nodes = Swapped(c.nodes, !only_in_loops);
    return Interpret(c, RunReference);
  });
  const Generator generator(*SelectOperators({"control", "Add", "Neg", "Transpose"}), 4);
  const Reducer reducer({});
  Rng rng(1);
  std::vector<v1::Failure> failures;
  while (failures.size() < 12) {
    const Oracle oracle(generator.Fresh(rng));
    const Judgement judgement = Ask(*backend, {&oracle, 1}, nullptr)[0].judgement;
    if (judgement.verdict != Verdict::kMismatch || !HasControlFlow(oracle.subject())) continue;
    failures.push_back(
        reducer.Reduce(reducer.Isolate({oracle, judgement}, *backend), *backend).value());
  }
  return failures;
}

TEST(ShrinkControlFlow, ADefectOfOneOperatorLosesTheBodiesAroundIt) {
  for (const v1::Failure& failure : Findings(/*only_in_loops=*/false)) {
    EXPECT_THAT(failure.finding().ops(), ElementsAre("Add"));
  }
}

TEST(ShrinkControlFlow, ADefectThatNeedsALoopKeepsOnlyThatAndIsOneFinding) {
  const std::vector<v1::Failure> failures = Findings(/*only_in_loops=*/true);
  for (const v1::Failure& failure : failures) {
    const Case c = FromProto(failure.example()).value();
    EXPECT_THAT(failure.finding().title(), testing::HasSubstr("Loop → Add gives wrong values"))
        << ToString(c);
    EXPECT_EQ(failure.finding().explanation().passing_change(), "without control flow");
    EXPECT_EQ(KinshipOf({v1::VERDICT_MISMATCH, failure.trigger()},
                        {v1::VERDICT_MISMATCH, failures[0].trigger()}),
              Kinship::kSame)
        << ToString(c);
    for (const NamedTensor& input : c.inputs) EXPECT_LE(input.tensor.size(), 4) << ToString(c);
  }
}

}  // namespace
}  // namespace opdiff
