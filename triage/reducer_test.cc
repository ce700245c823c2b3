#include "triage/reducer.h"

#include <algorithm>

#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "fuzzers/generate/generator.h"
#include "ops/testing/cases.h"
#include "triage/group/error_signature.h"
#include "triage/group/kinship.h"
#include "triage/triager.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

bool SameFinding(const v1::Trigger& a, const v1::Trigger& b) {
  return KinshipOf({v1::VERDICT_MISMATCH, a}, {v1::VERDICT_MISMATCH, b}) == Kinship::kSame;
}

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The Highway kernels, with the first element of a result wrong whenever `triggers` says so.
std::unique_ptr<Backend> WrongWhen(std::function<bool(const Call&)> triggers,
                                   BackendInfo info = {"bad", "bad", "1"}) {
  return MakeLocalBackend(std::move(info), [triggers](const Case& c) {
    return Interpret(c, [&](const Call& call, absl::Span<Tensor> outputs) -> absl::Status {
      ABSL_RETURN_IF_ERROR(RunKernel(call, outputs));
      if (outputs[0].size() > 0 && triggers(call)) outputs[0].SetFloat(0, outputs[0].Float(0) + 7);
      return absl::OkStatus();
    });
  });
}

// The first generated cases of these operators on which the backend is wrong.
std::vector<Suspect> Failing(Backend& backend, const std::vector<std::string>& ops, int nodes,
                             size_t count) {
  const Generator generator(SelectOperators(ops).value(), nodes);
  Rng rng(1);
  std::vector<Suspect> suspects;
  while (suspects.size() < count) {
    Oracle oracle = generator.Graph(nodes, rng);
    const Judgement judgement = Ask(backend, {&oracle, 1}, nullptr)[0].judgement;
    if (judgement.verdict == Verdict::kMismatch) suspects.push_back({std::move(oracle), judgement});
  }
  return suspects;
}

v1::Failure Reduced(const Suspect& suspect, Backend& backend) {
  const Reducer reducer({});
  return reducer.Reduce(reducer.Isolate(suspect, backend), backend).value();
}

bool CeilModeInOldPools(const Call& call) {
  return call.node().op == "MaxPool" && call.Int("ceil_mode") == 1 && call.opset() < 22 &&
         call.Input(0).dtype() == DType::kFloat16;
}

TEST(Reducer, ShrinksAGraphToWhatIsNecessaryAndSaysWhatThatIs) {
  const auto backend = WrongWhen(CeilModeInOldPools);
  for (const Suspect& suspect : Failing(*backend, {"MaxPool", "Add", "Transpose"}, 4, 5)) {
    const v1::Failure failure = Reduced(suspect, *backend);
    const Case smallest = FromProto(failure.example()).value();
    EXPECT_EQ(failure.finding().title(),
              "bad 1: MaxPool with ceil_mode=1 gives wrong values in float16 at opset 10-21")
        << ToString(smallest);
    EXPECT_THAT(FindLeaf(smallest, smallest.nodes[0].inputs[0])->dims(), ElementsAre(1, 1, 1));
    const v1::Explanation& why = failure.finding().explanation();
    EXPECT_THAT(why.passing_change(), ::testing::AnyOf("without ceil_mode", "with ceil_mode=0"));
    EXPECT_EQ(why.opinions(1).backend(), "highway");
    EXPECT_EQ(why.opinions(1).verdict(), v1::VERDICT_PASS);
  }
}

TEST(Reducer, DoesNotShrinkToAWithdrawnVersion) {
  const auto backend =
      WrongWhen([](const Call& call) { return call.node().op == "GroupNormalization"; });
  for (const Suspect& suspect : Failing(*backend, {"GroupNormalization"}, 1, 3)) {
    const v1::Failure failure = Reduced(suspect, *backend);
    EXPECT_GE(FromProto(failure.example()).value().opsets.at(kOnnxDomain), 21);
    EXPECT_EQ(failure.finding().title(), "bad 1: GroupNormalization gives wrong values");
  }
}

TEST(Reducer, FindsTheNodeInALargeModel) {
  Case c{.opsets = {{"", 19}}, .inputs = {{"v0", F32({2, 3}, {1, -2, 3, 4, -5, 6})}}};
  for (int i = 0; i < 200; ++i) {
    const char* op = i == 137 ? "Abs" : i % 2 == 0 ? "Neg" : "Transpose";
    c.nodes.push_back({"", op, {absl::StrCat("v", i)}, {absl::StrCat("v", i + 1)}});
  }
  c.outputs = {{"v200"}};
  const auto backend = WrongWhen([](const Call& call) { return call.node().op == "Abs"; });
  const Suspect suspect{Oracle(c), {Verdict::kMismatch, "", Symptom::kValues}};
  EXPECT_EQ(Reducer({}).Isolate(suspect, *backend).node, 137);
  EXPECT_THAT(Reduced(suspect, *backend).finding().ops(), ElementsAre("Abs"));
}

TEST(Reducer, GivesTheRateOfAFlakyFailureAndStillShrinksIt) {
  Rng coin(3);
  const auto backend =
      WrongWhen([&](const Call& call) { return call.node().op == "Neg" && coin.Chance(0.4); });
  const v1::Failure failure = Reduced(Failing(*backend, {"Neg"}, 1, 1)[0], *backend);
  const v1::Explanation& why = failure.finding().explanation();
  EXPECT_GT(why.failed_runs(), 0);
  EXPECT_LT(why.failed_runs(), why.runs());
  EXPECT_THAT(failure.finding().title(), HasSubstr("flaky"));
  EXPECT_EQ(FromProto(failure.example())->inputs[0].tensor.size(), 1);
}

TEST(Reducer, NamesTheSimdTargetsThatFailUnlessAllDo) {
  const auto backend = WrongWhen([](const Call& call) { return call.node().op == "Neg"; },
                                 {"highway:odd", "highway", "1"});
  const v1::Failure failure = Reduced(Failing(*backend, {"Neg"}, 1, 1)[0], *backend);
  EXPECT_THAT(failure.finding().title(), ::testing::EndsWith(" on odd"));

  v1::Explanation all_fail = failure.finding().explanation();
  while (all_fail.targets_size() < all_fail.opinions_size()) all_fail.add_targets("another");
  EXPECT_EQ(DescribeAsItIs(OneNode("Neg", {}), backend->info(), {Verdict::kMismatch}, "", all_fail)
                .finding()
                .title(),
            "highway 1: Neg gives wrong values");
}

TEST(Grouping, OneDefectIsOneFindingAndTwoInOneOperatorAreTwo) {
  const auto backend = WrongWhen([](const Call& call) {
    if (call.node().op != "Conv") return false;
    const std::vector<int64_t> dilations = call.Ints("dilations", {1});
    return call.Int("group") > 1 || dilations.back() > 1;
  });
  std::vector<v1::Trigger> causes;
  int filed = 0;
  Triager triager(Reducer({}), [&](const v1::Failure& failure) {
    ++filed;
    EXPECT_THAT(failure.finding().title(), Not(HasSubstr("Relu")));
    const auto known = std::ranges::find_if(
        causes, [&](const v1::Trigger& cause) { return SameFinding(cause, failure.trigger()); });
    const std::string id = absl::StrCat(known - causes.begin());
    if (known == causes.end()) causes.push_back(failure.trigger());
    return id;
  });
  const std::vector<Suspect> suspects = Failing(*backend, {"Conv", "Relu"}, 2, 100);
  for (const Suspect& suspect : suspects) {
    triager.Add(suspect.oracle, suspect.judgement, *backend);
    while (triager.busy()) triager.WorkOnNext();
  }
  EXPECT_EQ(causes.size(), 2);
  EXPECT_LT(filed, 40);

  int avoided = 0;
  for (const Suspect& suspect : suspects) avoided += triager.Avoids(suspect.oracle) ? 1 : 0;
  EXPECT_GT(avoided, 40);
  EXPECT_LT(avoided, 100);
}

TEST(ErrorSignature, IgnoresNodeNamesAndBodiesElsewhere) {
  const Case plain = OneNode("Pad", {});
  Case named = plain;
  named.nodes[0].name = "node 1 (Loop)/iteration 0/node 0 (Pad)";
  const auto signature = [](const Case& c) {
    return ErrorSignature(
        c, {Verdict::kRejected, absl::StrCat("Pad takes no such rank in (", c.nodes[0].name, ")")});
  };
  EXPECT_EQ(signature(named), signature(plain));
  Case beside = plain;
  beside.nodes.push_back(
      {.op = "Loop", .attributes = {{"body", Body({.nodes = {{.op = "Neg"}}})}}});
  EXPECT_EQ(signature(beside), signature(plain));
}

TEST(ErrorSignature, IgnoresTheOperatorThatOnnxsCheckerNames) {
  const auto signature = [](std::string_view op) {
    return ErrorSignature(
        OneNode("Abs", {}),
        {Verdict::kRejected,
         absl::StrCat("name: OpType: ", op, "\n is not output of any previous nodes.")});
  };
  EXPECT_EQ(signature("Cast"), signature("Slice"));
}

TEST(ErrorSignature, LeavesOutWhatVariesWithTheCase) {
  const auto signature = [](std::string detail) {
    return ErrorSignature(OneNode("Pad", {}), {Verdict::kRejected, std::move(detail)});
  };
  EXPECT_EQ(
      signature("running Pad node: pad.cc:7 void ns::Run(T) [with T = float] n > 0 was false. "
                "The shape {1,2} of 'x0' is not one that it takes"),
      signature("folding constants: The shape {3} of 'c1' is not one that it takes"));
  EXPECT_NE(signature("error: the rank is too high for it"),
            signature("error: the type is too wide for it"));
}

}  // namespace
}  // namespace opdiff
