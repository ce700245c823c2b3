#include "checker/session_needs.h"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "checker/examine.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Outcome::Kind;

// The reference, with a fault in the runs that `is_faulty` selects. It is given the case of one
// feed, whose session has the feeds before it.
class FaultyBackend : public Backend {
 public:
  explicit FaultyBackend(std::function<bool(const Case&)> is_faulty, Kind fault = Kind::kOutputs,
                         SessionAbilities abilities = kEverySessionAbility)
      : is_faulty_(std::move(is_faulty)),
        fault_(fault),
        info_{.name = "npu", .family = "npu", .sessions = abilities} {}

  const BackendInfo& info() const override { return info_; }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) override {
    std::vector<Outcome> outcomes;
    for (const Case& c : cases) {
      sessions.push_back(c.session);
      const auto runs = static_cast<double>(c.session.earlier_feeds.size() + 1);
      outcomes.push_back(runs > runs_in_time * options.patience ? Outcome{Kind::kTimeout}
                                                                : RunSession(c));
    }
    return outcomes;
  }

  std::vector<Session> sessions;
  double runs_in_time = 1e6;

 private:
  Outcome RunSession(const Case& c) const {
    std::vector<Outcome> earlier;
    const size_t feeds = c.session.earlier_feeds.size();
    for (size_t k = 0;; ++k) {
      const Case fed = k < feeds ? AtEarlierFeed(c, k) : c;
      Outcome outcome{.outputs = Interpret(fed, RunReference).value()};
      if (is_faulty_(fed)) {
        if (fault_ != Kind::kOutputs) return {fault_};
        outcome.outputs[0].SetFloat(0, 1000);
      }
      if (k == feeds) {
        outcome.earlier = std::move(earlier);
        return outcome;
      }
      earlier.push_back(std::move(outcome));
    }
  }

  std::function<bool(const Case&)> is_faulty_;
  Kind fault_;
  BackendInfo info_;
};

// Data set `k` negates `k + 1` elements.
std::vector<Case> DataSets(int count) {
  std::vector<Case> cases;
  for (int k = 0; k < count; ++k) {
    Case& c = cases.emplace_back(OneNode("Neg", {F32({k + 1}, std::vector<double>(k + 1, 2))}));
    c.name = absl::StrCat("test_data_set_", k);
    c.session.symbols[c.inputs[0].name] = {"N"};
  }
  return cases;
}

// The verdict and the remark of each case.
std::vector<std::string> Check(Backend& backend, const std::vector<Case>& cases,
                               bool exact = false) {
  const std::vector<CaseRuns> runs =
      RunAsShipped(backend, cases, std::vector(cases.size(), exact), {});
  std::vector<std::string> lines;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Oracle oracle(cases[i]);
    std::vector<Opinion> opinions = {{backend.info(), runs[i].runs[0].outcome}};
    JudgeAll(oracle, opinions);
    const SessionNeeds needs = JudgeRuns(oracle, backend, runs[i], opinions, 0, {});
    lines.push_back(absl::StrCat(Name(opinions[0].judgement.verdict), needs.Remark()));
  }
  return lines;
}

bool Never(const Case&) { return false; }
int64_t Length(const Feed& feed) { return feed[0].tensor.size(); }

TEST(ShippedRuns, HundredsOfDataSetsTakeTwoSessions) {
  FaultyBackend backend(Never);
  const std::vector<Case> cases = DataSets(200);
  EXPECT_THAT(Check(backend, cases), testing::Each("pass"));
  ASSERT_EQ(backend.sessions.size(), 2);
  EXPECT_EQ(ToString(backend.sessions[0]), "symbolic dims, 199 earlier feeds");
  EXPECT_EQ(ToString(backend.sessions[1]),
            "4 threads, memory reuse, symbolic dims, 202 earlier feeds");
  EXPECT_EQ(backend.sessions[1].earlier_feeds[199], cases[199].inputs);
  EXPECT_EQ(backend.sessions[1].earlier_feeds[200], cases[0].inputs);
}

TEST(ShippedRuns, FixedDimsStayFixed) {
  std::vector<Case> cases = DataSets(3);
  for (Case& c : cases) c.session = {};
  FaultyBackend backend(
      [](const Case& c) { return !FitSession(c.session, c.inputs).symbols.empty(); });
  EXPECT_THAT(Check(backend, cases), testing::Each("pass"));
}

TEST(ShippedRuns, ABackendWithoutAbilitiesRunsEachCaseOnce) {
  FaultyBackend backend(Never, Kind::kOutputs, {});
  Check(backend, DataSets(2));
  EXPECT_THAT(backend.sessions, ElementsAre(Session(), Session()));
}

TEST(ShippedRuns, AStatedSessionIsTheOnlyOne) {
  std::vector<Case> cases = DataSets(1);
  cases[0].session = {.threads = 2};
  FaultyBackend backend([](const Case& c) { return c.session.reuse_memory; });
  EXPECT_THAT(Check(backend, cases, /*exact=*/true), ElementsAre("pass"));
  EXPECT_THAT(backend.sessions, ElementsAre(cases[0].session));
}

TEST(SessionNeeds, NamesOnlyWhatAFailureNeeds) {
  const auto line = [](std::function<bool(const Session&)> is_faulty) {
    FaultyBackend backend([&](const Case& c) { return is_faulty(c.session); });
    return Check(backend, DataSets(1))[0];
  };
  EXPECT_EQ(line([](const Session&) { return true; }), "mismatch");
  EXPECT_EQ(line([](const Session& s) { return s.threads > 1; }), "mismatch; only with 4 threads");
  EXPECT_EQ(line([](const Session& s) { return !s.symbols.empty(); }),
            "mismatch; only with symbolic dims");
  EXPECT_EQ(line([](const Session& s) { return !s.earlier_feeds.empty(); }),
            "mismatch; only on a second run");
  EXPECT_EQ(line([](const Session& s) { return s.reuse_memory && s.earlier_feeds.size() == 2; }),
            "mismatch; only with memory reuse, on run 3 of a session");
}

TEST(SessionNeeds, EachDataSetHasItsOwnVerdict) {
  for (const Kind fault : {Kind::kOutputs, Kind::kCrash}) {
    FaultyBackend backend(
        [](const Case& c) {
          const std::vector<Feed>& earlier = c.session.earlier_feeds;
          return Length(c.inputs) == 3 && !earlier.empty() && Length(earlier[0]) == 1;
        },
        fault);
    const std::string verdict = fault == Kind::kCrash ? "crash" : "mismatch";
    EXPECT_THAT(Check(backend, DataSets(4)),
                ElementsAre("pass", "pass", verdict + "; only after data set 0", "pass"));
  }
}

TEST(SessionNeeds, ACrashOfOneDataSetLeavesTheOthersTheirSession) {
  FaultyBackend backend([](const Case& c) { return Length(c.inputs) == 2; }, Kind::kCrash);
  EXPECT_THAT(Check(backend, DataSets(3)), ElementsAre("pass", "crash", "pass"));
  EXPECT_TRUE(std::ranges::any_of(backend.sessions, [](const Session& session) {
    return session.threads > 1 && session.earlier_feeds.size() > 2;
  }));
}

TEST(SessionNeeds, ALongSessionIsNoHang) {
  FaultyBackend backend(Never);
  backend.runs_in_time = 5;
  EXPECT_THAT(Check(backend, DataSets(40)), testing::Each("pass"));
}

TEST(SessionNeeds, CountsTheRunsOfARareRace) {
  Case c = OneNode("ScatterElements",
                   {F32({1}, {0}), Tensor(DType::kInt64, {4096}), Tensor(DType::kFloat32, {4096})},
                   {{"reduction", std::string("add")}});
  int threaded_runs = 0;
  FaultyBackend backend(
      [&](const Case& fed) { return fed.session.threads > 1 && ++threaded_runs == 100; });
  EXPECT_THAT(Check(backend, {c})[0],
              testing::StartsWith("mismatch; only with 4 threads; flaky, in 1 of "));
}

TEST(SessionNeeds, PartsRunAsTheWholeFailed) {
  FaultyBackend backend([](const Case& c) {
    return c.session.threads > 1 && c.session.reuse_memory && !c.session.earlier_feeds.empty() &&
           std::ranges::count(c.nodes, "Neg", &Node::op) > 0;
  });
  Case c = OneNode("Neg", {F32({2}, {1, 2})});
  c.nodes.push_back({kOnnxDomain, "Abs", {c.outputs[0].name}, {"z"}});
  c.outputs = {{"z"}};
  const Oracle oracle(c);
  const std::vector<CaseRuns> runs = RunAsShipped(backend, {&c, 1}, {false}, {});
  std::vector<Opinion> opinions = {{backend.info(), runs[0].runs[0].outcome}};
  JudgeAll(oracle, opinions);
  const auto with_needs = WithNeeds(backend, JudgeRuns(oracle, backend, runs[0], opinions, 0, {}));
  Backend* const live = with_needs.get();
  Examine(oracle, opinions, {.backends = {&live, 1}});
  EXPECT_THAT(opinions[0].judgement.detail, HasSubstr("first wrong node 0 (Neg), where by itself"));
}

}  // namespace
}  // namespace opdiff
