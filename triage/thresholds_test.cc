// Failures that need a size or a session are shrunk to exactly what they need.
#include <set>

#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "checker/stand_ins.h"
#include "ops/testing/cases.h"
#include "ops/validate.h"
#include "triage/group/kinship.h"
#include "triage/group/trigger.h"
#include "triage/reducer.h"
#include "triage/shrink/bisect.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

bool SameFinding(const v1::Trigger& a, const v1::Trigger& b) {
  return KinshipOf({v1::VERDICT_MISMATCH, a}, {v1::VERDICT_MISMATCH, b}) == Kinship::kSame;
}

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Condition = std::function<bool(const Case&, const Call&)>;

// Reduces a case on the Highway kernels, whose first result is wrong whenever `wrong` says so.
v1::Failure Reduced(Case c, const Condition& wrong) {
  const auto backend = MakeLocalBackend({"bad", "bad", "1"}, [&](const Case& run) {
    return Interpret(run, [&](const Call& call, absl::Span<Tensor> y) -> absl::Status {
      ABSL_RETURN_IF_ERROR(RunKernel(call, y));
      if (y[0].size() > 0 && call.node().op != "Identity" && wrong(run, call))
        y[0].SetFloat(0, 2 * std::fabs(y[0].Float(0)) + 7);
      return absl::OkStatus();
    });
  });
  const Oracle oracle(std::move(c));
  const Judgement judgement = Ask(*backend, {&oracle, 1}, nullptr)[0].judgement;
  EXPECT_EQ(judgement.verdict, Verdict::kMismatch);
  const Reducer reducer({});
  return reducer.Reduce(reducer.Isolate({oracle, judgement}, *backend), *backend).value();
}

Case Lone(const std::string& op, const std::vector<Dims>& shapes, Attributes attributes = {}) {
  Case c{.opsets = {{"", 19}},
         .nodes = {{"", op, {}, {"y"}, std::move(attributes)}},
         .outputs = {{"y"}}};
  for (const Dims& dims : shapes) {
    c.inputs.push_back({absl::StrCat("in", c.inputs.size()), StandIn({DType::kFloat32, dims})});
    c.nodes[0].inputs.push_back(c.inputs.back().name);
  }
  return c;
}

Condition Past(int64_t elements) {
  return [=](const Case&, const Call& call) { return call.Input(0).size() > elements; };
}

TEST(LeastFailingSize, FindsEveryThresholdInFewTrials) {
  for (const int64_t start : {5000, 65537, 1 << 20}) {
    for (const int64_t least : {1, 2, 3, 17, 255, 256, 257, 1000, 4095, 4096, 4097, 5000}) {
      std::set<int64_t> tried;
      const auto fails = [&](int64_t size) { return tried.insert(size), size >= least; };
      EXPECT_EQ(LeastFailingSize(start, fails), least);
      EXPECT_TRUE(least == 1 || tried.contains(least - 1));
      EXPECT_LE(tried.size(), least == 4097 ? 10 : 22) << start << " " << least;
    }
  }
  EXPECT_EQ(LeastFailingSize(65537, [](int64_t n) { return n > 1024 && n % 16 == 1; }), 1025);
}

TEST(Thresholds, ALongSumIsTitledWithItsLeastLengthAndPassesJustBelow) {
  for (const Dims& dims : {Dims{30522}, Dims{3, 2, 5000}, Dims{70, 70}}) {
    const v1::Failure failure = Reduced(Lone("ReduceSum", {dims}), Past(4096));
    EXPECT_EQ(failure.finding().title(),
              "bad 1: ReduceSum with 4,097 or more elements gives wrong values");
    EXPECT_THAT(FromProto(failure.example())->inputs[0].tensor.dims(), ElementsAre(4097));
    const v1::Explanation& why = failure.finding().explanation();
    EXPECT_EQ(why.passing_change(), "with length 4,096 for 4,097");
    EXPECT_THAT(FromProto(why.passing_case())->inputs[0].tensor.dims(), ElementsAre(4096));
    EXPECT_LT(failure.example().ByteSizeLong(), 1000);
  }
}

TEST(Thresholds, SaysOrMoreOnlyIfLargerSizesFail) {
  const v1::Failure failure = Reduced(Lone("Neg", {{1024}}), [](const Case&, const Call& call) {
    return call.Input(0).size() % 256 == 0;
  });
  EXPECT_THAT(failure.finding().title(), HasSubstr("with 256 elements gives"));
}

TEST(Thresholds, ACountOfElementsIsFoundFromAnyShape) {
  const v1::Failure failure =
      Reduced(Lone("Mul", {{5, 1}, {13}}), [](const Case&, const Call& call) {
        const int64_t count = ElementCount(*Broadcast(call.Input(0).dims(), call.Input(1).dims()));
        return count > 16 && count % 16 == 1;
      });
  EXPECT_THAT(failure.finding().title(), HasSubstr("with 17 elements gives"));
}

TEST(Thresholds, EachSideOfAProductTooLargeForBoundsIsFound) {
  const v1::Failure failure =
      Reduced(Lone("MatMul", {{200, 300}, {300, 400}}), [](const Case&, const Call& call) {
        const Dims& a = call.Input(0).dims();
        const Dims& b = call.Input(1).dims();
        return a.size() == 2 && b.size() == 2 && a[0] > 64 && a[1] > 256 && b[1] > 32;
      });
  const Case smallest = FromProto(failure.example()).value();
  EXPECT_THAT(smallest.inputs[0].tensor.dims(), ElementsAre(65, 257));
  EXPECT_THAT(smallest.inputs[1].tensor.dims(), ElementsAre(257, 33));
}

TEST(Thresholds, CountsOfInputsAndRanksAreNamed) {
  const v1::Failure many =
      Reduced(Lone("Concat", std::vector<Dims>(129, {2, 2}), {{"axis", int64_t{0}}}),
              [](const Case&, const Call& call) { return call.input_count() > 32; });
  EXPECT_THAT(many.finding().title(), HasSubstr("33 or more operands"));
  const v1::Failure deep = Reduced(Lone("Neg", {Dims(8, 2)}), [](const Case&, const Call& call) {
    return call.Input(0).rank() > 6;
  });
  EXPECT_THAT(deep.finding().title(), HasSubstr("rank 7"));
}

TEST(Thresholds, LimitsThatAreFarApartAreTwoCauses) {
  const auto trigger = [](int64_t limit) {
    return Reduced(Lone("Neg", {{9000}}), Past(limit)).trigger();
  };
  EXPECT_TRUE(SameFinding(trigger(4096), trigger(2048)));
  EXPECT_FALSE(SameFinding(trigger(4096), trigger(16)));
  EXPECT_FALSE(SameFinding(trigger(0), trigger(4096)));
  EXPECT_FALSE(TriggerMatcher(Oracle(Lone("Neg", {{4096}}))).Fits(trigger(4096)));
  EXPECT_TRUE(TriggerMatcher(Oracle(Lone("Neg", {{4097}}))).Fits(trigger(4096)));
}

TEST(Sessions, AFindingNamesWhatItNeedsAndKeepsNoMore) {
  Case c = Lone("Abs", {{5, 3}});
  c.nodes.push_back({"", "Neg", {"y"}, {"z"}});
  c.outputs = {{"z"}};
  c.session = FitSession({.earlier_feeds = {Lone("", {{2, 3}}).inputs, Lone("", {{9, 3}}).inputs},
                          .threads = 4,
                          .reuse_memory = true},
                         c.inputs);
  using Needs = std::function<bool(const Case&)>;
  const Needs shrunk = [](const Case& run) {
    const std::vector<Feed>& feeds = run.session.earlier_feeds;
    return !feeds.empty() && feeds.back()[0].tensor.size() > run.inputs[0].tensor.size();
  };
  for (const auto& [needs, title, session] :
       std::vector<std::tuple<Needs, std::string, std::string>>{
           {[](auto&) { return true; }, "Neg gives", ""},
           {[](auto& run) { return run.session.threads > 1; }, "with several threads gives",
            "2 threads"},
           {[](auto& run) { return run.session.reuse_memory; }, "with memory reuse gives",
            "memory reuse"},
           {[](auto& run) { return !run.session.symbols.empty(); }, "with symbolic dims gives",
            "symbolic dims"},
           {[](auto& run) { return !run.session.earlier_feeds.empty(); }, "with a second run gives",
            "1 earlier feed"},
           {shrunk, "with a change of shape between runs gives",
            "symbolic dims, 1 earlier feed"}}) {
    const v1::Failure failure = Reduced(c, [&](const Case& run, const Call& call) {
      return call.node().op == "Neg" && needs(run);
    });
    const Case smallest = FromProto(failure.example()).value();
    EXPECT_THAT(failure.finding().title(), HasSubstr(title)) << ToString(smallest);
    EXPECT_THAT(failure.finding().ops(), ElementsAre("Neg"));
    EXPECT_EQ(ToString(smallest.session), session) << ToString(smallest);
    EXPECT_EQ(smallest.inputs[0].tensor.size(), 1) << ToString(smallest);
  }
}

}  // namespace
}  // namespace opdiff
