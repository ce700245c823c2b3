#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/client/conformance.h"
#include "backends/registry.h"
#include "backends/serving/coverage.h"
#include "backends/testing/sessions.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using enum Outcome::Kind;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using Features = std::vector<uint64_t>;

Tensor Ints(const std::vector<int64_t>& values) { return I64({std::ssize(values)}, values); }

// See kit_worker_main.cc for what each task does.
Case Task(const std::string& task, const std::vector<int64_t>& x = {0}) {
  return {.opsets = {{kOnnxDomain, 13}},
          .inputs = {{task, Ints(x)}},
          .nodes = {{kOnnxDomain, "Identity", {task}, {"y"}}},
          .outputs = {{"y"}}};
}

std::unique_ptr<Backend> Start(const std::string& arguments = "") {
  const std::string program = SiblingProgram("opdiff-kit-worker");
  return MakeBackend(absl::StrCat("kit=exec:'", program, "' ", arguments)).value();
}

class Kit : public testing::Test {
 protected:
  ExternalBackend& external() { return dynamic_cast<ExternalBackend&>(*kit_); }
  Features FeaturesOf(const Case& c) { return kit_->Run({c}, {.want_features = true})[0].features; }

  std::unique_ptr<Backend> kit_ = Start();
};

TEST_F(Kit, RunsEveryFeedOnOneLoadedModel) {
  Case c = Task("session");
  c.session = {.threads = 3, .reuse_memory = true};
  const auto outcomes = kit_->Run(Continued(c, {Ints({1, 2}), Ints({-1}), Ints({1, 2, 3})}), {});
  EXPECT_THAT(outcomes[0].outputs, ElementsAre(Ints({1, 2, 1, 3, 0, 0})));
  EXPECT_EQ(outcomes[1].detail, "a negative feed");
  EXPECT_THAT(outcomes[2].outputs, ElementsAre(Ints({3, 3, 1, 3, 0, 0})));
}

TEST_F(Kit, FillsNewTensorsAndTheBordersOfInputs) {
  EXPECT_TRUE(kit_->info().fills_memory);
  const std::vector<Case> cases = {Task("unwritten"), Task("read"), Task("write")};
  const auto usual = kit_->Run(cases, {});
  EXPECT_THAT(usual[0].outputs, ElementsAre(Ints({0x5A5A5A5A5A5A5A5A})));
  EXPECT_THAT(usual[1].outputs, ElementsAre(Ints({-1})));
  EXPECT_EQ(usual[2].kind, kCrash);
  EXPECT_EQ(usual[2].detail, "out-of-bounds write past the end of a buffer of 8 bytes");
  const auto other = kit_->Run(cases, {.fresh_fill = 0xFF, .border_fill = 0});
  EXPECT_THAT(other[0].outputs, ElementsAre(Ints({-1})));
  EXPECT_THAT(other[1].outputs, ElementsAre(Ints({0})));
}

TEST_F(Kit, ACrashHasItsTopFrames) {
  const auto outcomes = kit_->Run({Task("segfault"), Task("abort")}, {});
  EXPECT_THAT(outcomes[0].detail,
              testing::StartsWith("killed by SIGSEGV\n\n"
                                  "    #0 opdiff::(anonymous namespace)::WriteThrough\n"
                                  "    #1 opdiff::(anonymous namespace)::RunFeed\n"));
  EXPECT_THAT(
      outcomes[1].detail,
      testing::StartsWith("killed by SIGABRT\n\n    #0 opdiff::(anonymous namespace)::RunFeed\n"));
}

TEST_F(Kit, AFailureToLoadIsThatOfEveryFeed) {
  EXPECT_THAT(kit_->Run(Continued(Task("unloadable"), {Ints({1}), Ints({2})}), {}),
              Each(Field(&Outcome::detail, "it cannot be loaded")));
}

TEST_F(Kit, ABackendWithoutAbilitiesGetsFixedDimsAndOneFeed) {
  kit_ = Start("once");
  EXPECT_EQ(kit_->info().sessions, SessionAbilities());
  Case c = Task("session");
  c.session = {.threads = 3, .reuse_memory = true};
  const std::vector<Case> cases = Continued(c, {Ints({1, 2}), Ints({1})});
  const auto outcomes = kit_->Run(cases, {});
  EXPECT_THAT(outcomes[0].outputs, ElementsAre(Ints({1, 2, 0, 1, 0, 0})));
  EXPECT_THAT(outcomes[1].outputs, ElementsAre(Ints({1, 1, 0, 1, 0, 0})));

  // A caller that ignores the description gets no more.
  v1::ModelCase model = ToModelCase(cases[1], {.sessions = kEverySessionAbility}).value();
  EXPECT_EQ(external().Send({&model, 1})->results(0).kind(), v1::CaseResult::KIND_UNSUPPORTED);
  model.clear_earlier_feeds();
  EXPECT_EQ(external().Send({&model, 1})->results(0).outputs(0).data(),
            outcomes[1].outputs.at(0).bytes());
}

TEST_F(Kit, RefusesASessionThatIsMalformedOrPastALimit) {
  const v1::ModelCase good =
      external().description().Export(Continued(Task("x"), {Ints({1}), Ints({2})})[1]).value();
  const auto refusal = [&](const auto& change) {
    v1::ModelCase model = good;
    change(model);
    return external().Send({&model, 1})->results(0).message();
  };
  EXPECT_EQ(refusal([](v1::ModelCase&) {}), "");
  EXPECT_THAT(refusal([](v1::ModelCase& m) { m.set_threads(kMaxThreads + 1); }),
              HasSubstr("257 threads"));
  EXPECT_THAT(refusal([](v1::ModelCase& m) { m.add_earlier_feeds(); }), HasSubstr("earlier feed"));
  EXPECT_THAT(refusal([](v1::ModelCase& m) {
                v1::Tensor& longer = *m.mutable_earlier_feeds(0)->mutable_inputs(0);
                longer.set_dims(0, 2);
                longer.mutable_data()->resize(16);
              }),
              HasSubstr("earlier feed 0"));
  EXPECT_THAT(refusal([](v1::ModelCase& m) {
                for (size_t k = 0; k < kMaxEarlierFeeds; ++k) m.add_earlier_feeds();
              }),
              HasSubstr("past the limit of 1024"));
}

TEST_F(Kit, GetsADeclaredOperandAsAConstant) {
  Case c = Task("session");
  c.inputs.push_back({"shape", Ints({1})});
  c.nodes = {{kOnnxDomain, "Reshape", {"session", "shape"}, {"y"}}};
  const auto one_constant = ElementsAre(Ints({1, 1, 0, 1, 0, 1}));
  EXPECT_THAT(kit_->Run({c}, {})[0].outputs, one_constant);
  // As a large case is sent.
  EXPECT_THAT(external().RunAs(c, external().export_options(), {}).outputs, one_constant);
  EXPECT_FALSE(external().description().message().only_listed_operators());
}

TEST_F(Kit, PassesTheTestsOfWhatItDeclares) {
  std::set<std::string> passed;
  TestProtocol(external(), [&](const ProtocolResult& result) {
    EXPECT_NE(result.grade, ProtocolResult::Grade::kFail) << result.test << ": " << result.detail;
    if (result.grade == ProtocolResult::Grade::kPass) passed.insert(result.test);
  });
  EXPECT_THAT(passed, testing::IsSupersetOf({"symbolic dims", "feeds", "threads", "features"}));
  EXPECT_FALSE(passed.contains("memory reuse"));
}

TEST_F(Kit, EachNestedConditionGivesANewFeature) {
  std::set<uint64_t> seen;
  const auto is_new = [&](const std::vector<int64_t>& x) {
    const size_t before = seen.size();
    for (const uint64_t feature : FeaturesOf(Task("nested", x))) seen.insert(feature);
    return seen.size() > before;
  };
  EXPECT_TRUE(is_new({0, 0, 0}));
  EXPECT_FALSE(is_new({1, 8, 9}));
  EXPECT_TRUE(is_new({7, 0, 0}));
  EXPECT_FALSE(is_new({7, 1, 9}));
  EXPECT_TRUE(is_new({7, 8, 0}));
  EXPECT_TRUE(is_new({7, 8, 9}));
}

TEST_F(Kit, AFeatureHoldsThePowerOfTwoOfACount) {
  EXPECT_EQ(FeaturesOf(Task("loop", {4})), FeaturesOf(Task("loop", {6})));
  EXPECT_NE(FeaturesOf(Task("loop", {4})), FeaturesOf(Task("loop", {8})));
}

TEST_F(Kit, FeaturesAreTheSameInEveryProcessAndComeOnlyOnRequest) {
  const Case c = Task("nested", {7, 8, 9});
  EXPECT_THAT(kit_->Run({Task("loop", {3}), c}, {}), Each(Field(&Outcome::features, IsEmpty())));
  const Features features = FeaturesOf(c);
  EXPECT_THAT(features, Not(IsEmpty()));
  kit_ = Start();
  EXPECT_EQ(FeaturesOf(c), features);
}

TEST_F(Kit, AFeedHasTheFeaturesOfItsOwnCase) {
  const std::vector<Case> cases = Continued(Task("nested"), {Ints({0, 0, 0}), Ints({7, 8, 9})});
  const auto outcomes = kit_->Run(cases, {.want_features = true});
  EXPECT_EQ(outcomes[0].features, FeaturesOf(cases[0]));
  EXPECT_NE(outcomes[0].features, outcomes[1].features);
}

TEST_F(Kit, OpdiffsOwnCodeGivesNoFeature) {
  const Outcome outcome =
      kit_->Run({OneNode("Softmax", {F32({2}, {1, 2})})}, {.want_features = true})[0];
  EXPECT_EQ(outcome.kind, kOutputs);
  EXPECT_THAT(outcome.features, IsEmpty());
}

TEST_F(Kit, FeaturesThatDoNotFitOneResultComeWithTheNext) {
  Features features = FeaturesOf(Task("many"));
  EXPECT_THAT(features, SizeIs(Coverage::kMostFeatures));
  std::ranges::copy(FeaturesOf(Task("many")), std::back_inserter(features));
  EXPECT_THAT(std::set(features.begin(), features.end()), SizeIs(1024));
}

}  // namespace
}  // namespace opdiff
