// Findings through the services, from their first failure on, with a fake clock.
#include "backends/local.h"
#include "backends/serving/backend_service.h"
#include "grpcpp/server_builder.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "ops/testing/cases.h"
#include "service/findings/versions.h"
#include "service/server.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Triage = v1::Triage::Stub;
using Strings = std::vector<std::string>;

// One cause for each operator.
v1::Failure FailureOf(const std::string& op, const std::string& backend = "npu",
                      const std::string& version = "1.0") {
  v1::Failure failure;
  v1::Finding& finding = *failure.mutable_finding();
  finding.set_backend(backend);
  finding.set_backend_family(backend.substr(0, backend.find(':')));
  finding.set_backend_version(version);
  finding.set_verdict(v1::VERDICT_MISMATCH);
  finding.set_title(op + " is wrong");
  finding.add_ops(op);
  finding.set_hits(1);
  failure.mutable_trigger()->add_nodes()->set_op(op);
  failure.mutable_trigger()->mutable_nodes(0)->set_family(op);
  *failure.mutable_example() = ToProto(OneNode(op, {F32({2}, {1, -4})}));
  return failure;
}

class LifecycleTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "opdiff-lifecycle-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    Start({});
  }
  void TearDown() override {
    server_.reset();
    host_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Start(const Strings& backends) {
    server_.reset();
    server_ = Server::Start({.state = folder_ + "/state",
                             .backends = backends,
                             .clock = [this] { return absl::FromUnixSeconds(now_); }})
                  .value();
  }

  // Serves a version of the backends npu and npu:safe, which are wrong on every `period`th case.
  void Install(const std::string& version, int period = 0) {
    host_.reset();
    npu_ = MakeLocalBackend({"npu", "npu", version}, [period, count = 0](const Case& c) mutable {
      Outcome outcome = MakeReferenceBackend()->Run({&c, 1}, {})[0];
      if (period > 0 && ++count % period == 0) outcome.outputs[0].SetFloat(0, 99);
      return outcome.outputs;
    });
    service_ = std::make_unique<BackendService>(std::vector{npu_.get()});
    int port = 0;
    host_ = grpc::ServerBuilder()
                .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                .RegisterService(service_.get())
                .BuildAndStart();
    Start({absl::StrCat("npu=grpc://127.0.0.1:", port),
           absl::StrCat("npu:safe=grpc://127.0.0.1:", port)});
  }

  template <typename Method, typename Request>
  auto Call(Method method, const Request& request) {
    return Rpc(server_->Channel(), method, request);
  }

  // In a campaign of its own, which `campaign_` then holds.
  void Report(v1::ReportRequest report) {
    v1::CreateCampaignRequest create;
    create.mutable_settings()->set_max_nodes(1);
    v1::GetCampaignRequest get;
    get.set_id(Call(&v1::Campaigns::Stub::CreateCampaign, create).value().id());
    report.set_campaign_id(get.id());
    ASSERT_EQ(Call(&v1::Campaigns::Stub::Report, report).status(), absl::OkStatus());
    campaign_ = Call(&v1::Campaigns::Stub::GetCampaign, get).value().campaign();
  }

  std::string File(const v1::Failure& failure) {
    v1::ReportRequest report;
    *report.add_failures() = failure;
    Report(report);
    return campaign_.finding_ids(0);
  }

  absl::StatusOr<v1::GetFindingResponse> TryGet(const std::string& id) {
    v1::GetFindingRequest request;
    request.set_id(id);
    return Call(&Triage::GetFinding, request);
  }
  v1::GetFindingResponse Get(const std::string& id) { return TryGet(id).value(); }
  std::string StatusOf(const std::string& id) { return Get(id).finding().status(); }

  // The error, or "".
  std::string Set(const std::string& id, const std::string& status, const std::string& of = "",
                  const std::string& link = "", const std::string& note = "") {
    v1::UpdateFindingRequest request;
    request.set_id(id);
    request.set_status(status);
    request.set_duplicate_of(of);
    request.set_upstream_link(link);
    request.set_note(note);
    return std::string(Call(&Triage::UpdateFinding, request).status().message());
  }

  v1::VersionResult Recheck(const std::string& id, const Strings& backends = {}) {
    v1::RecheckRequest request;
    request.add_ids(id);
    request.mutable_backends()->Assign(backends.begin(), backends.end());
    return Call(&Triage::Recheck, request).value().results(0);
  }

  Strings ListedOps(const v1::ListFindingsRequest& request) {
    const v1::ListFindingsResponse list = Call(&Triage::ListFindings, request).value();
    Strings ops;
    for (const v1::Finding& finding : list.findings()) ops.push_back(finding.ops(0));
    return ops;
  }

  int TriggerCount() {
    return Call(&v1::Campaigns::Stub::ListTriggers, v1::ListTriggersRequest())->triggers_size();
  }

  std::string folder_;
  int64_t now_ = 100;
  v1::Campaign campaign_;
  std::unique_ptr<Backend> npu_;
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> host_;
  std::unique_ptr<Server> server_;
};

TEST_F(LifecycleTest, TheHistoryHoldsEveryChange) {
  Install("1.1");
  const std::string id = File(FailureOf("Abs"));
  now_ = 200;
  EXPECT_EQ(Set(id, "known", "", "https://example.com/7", "reported"), "");
  EXPECT_EQ(Set(id, "known"), "");
  now_ = 300;
  EXPECT_EQ(Set(id, "", "", "", "it's 100% \"theirs\""), "");
  now_ = 400;
  EXPECT_EQ(Recheck(id).status(), "fixed");
  EXPECT_EQ(TriggerCount(), 0);
  now_ = 500;
  File(FailureOf("Abs", "npu", "1.2"));
  EXPECT_THAT(campaign_.new_finding_ids(), ElementsAre(id));
  File(FailureOf("Abs", "npu", "1.2"));
  EXPECT_THAT(campaign_.new_finding_ids(), IsEmpty());

  const v1::GetFindingResponse found = Get(id);
  Strings lines;
  for (const v1::Event& event : found.history()) {
    lines.push_back(absl::StrCat(event.time(), " ", event.status(), ": ", event.note()));
  }
  EXPECT_THAT(lines, ElementsAre("100 new: found on npu 1.0",
                                 "200 known: upstream: https://example.com/7; reported",
                                 "300 : it's 100% \"theirs\"", "400 fixed: passes on npu 1.1",
                                 "500 regressed: fails again on npu 1.2"));
  EXPECT_EQ(found.versions_size(), 3);
  EXPECT_EQ(found.finding().first_seen(), 100);
  EXPECT_EQ(found.finding().last_seen(), 500);
}

TEST_F(LifecycleTest, AVersionFromBeforeTheFixIsNoRegression) {
  const std::string id = File(FailureOf("Abs", "npu", "beef"));
  Install("cafe");
  ASSERT_EQ(Recheck(id).status(), "fixed");
  File(FailureOf("Abs", "npu", "beef"));
  EXPECT_THAT(campaign_.new_finding_ids(), IsEmpty());
  Install("beef", /*period=*/1);
  EXPECT_EQ(Recheck(id).status(), "fixed");
  Install("abba", /*period=*/1);
  EXPECT_EQ(Recheck(id).status(), "regressed");
  // No version has passed since this one failed.
  Set(id, "fixed");
  EXPECT_EQ(Recheck(id).status(), "regressed");
}

TEST_F(LifecycleTest, ReleaseNumbersTellWhichVersionIsOlder) {
  const std::string id = File(FailureOf("Abs", "npu", "1.10.0"));
  Install("1.9.0");
  EXPECT_EQ(Recheck(id).status(), "new");
  Install("1.11.0");
  EXPECT_EQ(Recheck(id).status(), "fixed");
  File(FailureOf("Abs", "npu", "1.10.1"));
  EXPECT_EQ(StatusOf(id), "fixed");
  File(FailureOf("Abs", "npu", "1.11.0"));
  EXPECT_EQ(StatusOf(id), "regressed");
}

TEST_F(LifecycleTest, BuildsSideBySideShowWhereAFindingBeginsAndEnds) {
  const auto summary = [&](const std::string& backend, const std::string& version, bool fails) {
    v1::Failure failure = FailureOf("Abs", "npu", "1.10.0");
    v1::Failure::Version& other = *failure.add_other_versions();
    other.set_backend(backend);
    other.set_backend_version(version);
    other.set_verdict(fails ? v1::VERDICT_MISMATCH : v1::VERDICT_PASS);
    return SummarizeVersions(Get(File(failure))).text;
  };
  EXPECT_EQ(summary("npu:safe@b", "1.11.0", false), "");
  EXPECT_EQ(summary("npu@b", "1.11.0", false),
            "fixed in 1.11.0: fails on npu 1.10.0; passes on npu@b 1.11.0");
  EXPECT_THAT(summary("npu@a", "1.9.0", false),
              testing::StartsWith("a regression in 1.10.0, fixed in 1.11.0: "));
  summary("npu@b", "1.11.0", true);
  EXPECT_EQ(summary("npu@b", "1.11.0", false),
            "a regression in 1.10.0: fails on npu 1.10.0, npu@b 1.11.0; passes on npu@a 1.9.0");
}

TEST_F(LifecycleTest, ADuplicatesHitsCountForTheOriginal) {
  const std::string a = File(FailureOf("Abs"));
  const std::string b = File(FailureOf("Neg"));
  const std::string c = File(FailureOf("Relu"));
  EXPECT_EQ(Set(b, "duplicate", a), "");
  EXPECT_EQ(Set(c, "duplicate", b.substr(0, 6)), "");
  EXPECT_THAT(Set(a, "duplicate", c), HasSubstr("which is a duplicate of it"));
  EXPECT_THAT(Set(a, "duplicate", a), HasSubstr("itself"));
  EXPECT_EQ(File(FailureOf("Relu")), a);
  v1::ReportRequest report;
  (*report.mutable_hits())[b] = 5;
  Report(report);
  EXPECT_THAT(campaign_.finding_ids(), ElementsAre(a));
  EXPECT_EQ(Get(a).finding().hits(), 9);
  EXPECT_EQ(Get(a).examples_size(), 1);

  Set(a, "fixed");
  EXPECT_EQ(TriggerCount(), 0);
  File(FailureOf("Neg"));
  EXPECT_EQ(StatusOf(a), "regressed");
  Set(b, "confirmed");
  EXPECT_EQ(File(FailureOf("Relu")), b);
}

TEST_F(LifecycleTest, ABadUpdateChangesNothing) {
  const std::string id = File(FailureOf("Abs"));
  EXPECT_THAT(Set(id, "known"), HasSubstr("needs a link"));
  EXPECT_THAT(Set(id, "known", "", "javascript:alert(1)"), HasSubstr("http or https"));
  EXPECT_THAT(Set(id, "duplicate"), HasSubstr("needs the id"));
  EXPECT_THAT(Set(id, "duplicate", "zz"), HasSubstr("no finding 'zz'"));
  EXPECT_THAT(Set(id, "confirmed", id), HasSubstr("only with the status 'duplicate'"));
  EXPECT_THAT(Set(id, "regressed"), HasSubstr("only opdiff"));
  EXPECT_THAT(Set(id, "closed"), HasSubstr("unknown status 'closed'"));
  EXPECT_THAT(Set(id, "", "", "", " "), HasSubstr("nothing to change"));
  EXPECT_THAT(Set(id, "", "", "", std::string(10'001, 'x')), HasSubstr("at most 10000"));
  EXPECT_EQ(Get(id).history_size(), 1);
}

TEST_F(LifecycleTest, AShrunkStableExampleDescribesTheFinding) {
  v1::Failure failure = FailureOf("Abs");
  failure.mutable_trigger()->set_message(std::string(200, 'm'));
  const auto describes = [&](const std::string& title, int64_t length, bool shrunk, int failed) {
    v1::Failure one = failure;
    one.mutable_finding()->set_title(title);
    one.mutable_finding()->mutable_explanation()->set_runs(3);
    one.mutable_finding()->mutable_explanation()->set_failed_runs(failed);
    if (!shrunk) one.mutable_trigger()->clear_nodes();
    *one.mutable_example() = ToProto(OneNode("Abs", {Tensor(DType::kFloat32, {length})}));
    const v1::GetFindingResponse found = Get(File(one));
    return absl::StrCat(found.finding().title(), " ", found.examples(0).inputs(0).dims(0));
  };
  EXPECT_EQ(describes("unshrunk", 2, false, 3), "unshrunk 2");
  EXPECT_EQ(describes("flaky", 5, true, 1), "flaky 5");
  EXPECT_EQ(describes("stable", 9, true, 3), "stable 9");
  EXPECT_EQ(describes("flaky", 1, true, 1), "stable 9");
  EXPECT_EQ(describes("smaller", 8, true, 3), "smaller 8");
}

TEST_F(LifecycleTest, OnlyABackendThatFailedCanShowAFix) {
  Install("1.1");
  const std::string id = File(FailureOf("Abs"));
  for (const char* other : {"npu:safe", "highway"}) {
    const v1::VersionResult result = Recheck(id, {other});
    EXPECT_EQ(result.verdict(), v1::VERDICT_PASS);
    EXPECT_EQ(result.status(), "new");
  }
  Set(id, "not_a_bug");
  EXPECT_EQ(Recheck(id).status(), "not_a_bug");
}

TEST_F(LifecycleTest, AFlakyFindingGetsSeveralRuns) {
  v1::Failure failure = FailureOf("Abs");
  failure.mutable_finding()->mutable_explanation()->set_runs(20);
  failure.mutable_finding()->mutable_explanation()->set_failed_runs(2);
  const std::string id = File(failure);
  Install("1.1", /*period=*/10);
  EXPECT_EQ(Recheck(id).verdict(), v1::VERDICT_MISMATCH);
  Install("1.2");
  EXPECT_EQ(Recheck(id).status(), "fixed");
}

TEST_F(LifecycleTest, WhatCannotBeReplayedStaysOpen) {
  v1::Failure crash = FailureOf("Abs", "highway");
  crash.mutable_finding()->set_verdict(v1::VERDICT_CRASH);
  v1::Failure outvoted = FailureOf("Abs", "reference");
  outvoted.mutable_finding()->mutable_explanation()->add_opinions()->set_backend("npu");
  v1::Failure invalid = FailureOf("Neg", "highway", "0.0");
  *invalid.mutable_example() = ToProto(OneNode("Add", {F32({2}, {1, 2}), F32({3}, {1, 2, 3})}));
  for (const auto& [failure, detail] :
       {std::pair(FailureOf("Abs"), "--backends npu=exec:COMMAND"),
        std::pair(FailureOf("Abs", "recorded"), "cannot be computed again"),
        std::pair(crash, "inside the server"), std::pair(outvoted, "no backend 'npu'"),
        std::pair(invalid, "Add")}) {
    const v1::VersionResult result = Recheck(File(failure));
    EXPECT_THAT(result.detail(), HasSubstr(detail));
    EXPECT_EQ(result.status(), "new");
  }
  invalid.mutable_finding()->set_verdict(v1::VERDICT_ACCEPTED_INVALID);
  EXPECT_EQ(Recheck(File(invalid)).status(), "fixed");
}

TEST_F(LifecycleTest, ListsFilterSortAndPage) {
  v1::Failure disputed = FailureOf("Exp");
  disputed.mutable_finding()->set_verdict(v1::VERDICT_DISPUTED);
  disputed.mutable_finding()->set_hits(100);
  v1::Failure odd = FailureOf("Sinh", "gpu:fast");
  odd.mutable_finding()->set_title("it's 100% a_b");
  odd.mutable_finding()->set_hits(3);
  for (const v1::Failure& failure : {disputed, odd, FailureOf("Sin")}) {
    ++now_;
    File(failure);
  }
  Set(campaign_.finding_ids(0), "confirmed");
  const auto list = [&](const std::string& json) {
    v1::ListFindingsRequest request;
    EXPECT_TRUE(FromColumn(json, request).ok());
    return ListedOps(request);
  };
  EXPECT_THAT(list("{}"), ElementsAre("Sinh", "Sin", "Exp"));
  EXPECT_THAT(list(R"({"reverse": true})"), ElementsAre("Sin", "Sinh", "Exp"));
  EXPECT_THAT(list(R"({"sort": "last_seen"})"), ElementsAre("Sin", "Sinh", "Exp"));
  EXPECT_THAT(list(R"({"sort": "title"})"), ElementsAre("Sinh", "Sin", "Exp"));
  EXPECT_THAT(list(R"({"offset": 1, "limit": 1})"), ElementsAre("Sin"));
  EXPECT_THAT(list(R"({"op": "sin"})"), ElementsAre("Sin"));
  EXPECT_THAT(list(R"({"status": "confirmed"})"), ElementsAre("Sin"));
  EXPECT_THAT(list(R"({"backend": "gpu"})"), ElementsAre("Sinh"));
  EXPECT_THAT(list(R"({"verdict": "VERDICT_DISPUTED"})"), ElementsAre("Exp"));
  EXPECT_THAT(list(R"({"search": "WRONG  sin"})"), ElementsAre("Sin"));
  for (const char* word : {"%", "_", "'"}) {
    EXPECT_THAT(list(absl::StrCat(R"({"search": ")", word, "\"}")), ElementsAre("Sinh"));
  }
  v1::ListFindingsRequest request;
  request.set_limit(1);
  const v1::ListFindingsResponse page = Call(&Triage::ListFindings, request).value();
  EXPECT_EQ(page.total(), 3);
  EXPECT_THAT(page.backends(), ElementsAre("gpu:fast", "npu"));
  request.set_sort("hits; DROP TABLE findings");
  EXPECT_THAT(Call(&Triage::ListFindings, request).status().message(), HasSubstr("cannot sort"));
}

TEST_F(LifecycleTest, AnAmbiguousPrefixIsRefused) {
  // Two of 17 ids begin with the same digit.
  std::map<char, int> digits;
  for (int i = 0; i < 17; ++i) ++digits[File(FailureOf("Abs", absl::StrCat("npu", i)))[0]];
  for (const auto& [digit, count] : digits) EXPECT_EQ(TryGet({digit}).ok(), count == 1);
}

TEST_F(LifecycleTest, ExpectedNamesTheWrongElements) {
  v1::Failure failure = FailureOf("Abs");
  v1::Judgement& opinion = *failure.mutable_finding()->mutable_explanation()->add_opinions();
  opinion.set_verdict(v1::VERDICT_MISMATCH);
  *opinion.add_outputs() = ToProto(F32({2}, {1, -4}));
  const v1::GetFindingResponse found = Get(File(failure));
  ASSERT_EQ(found.expected_size(), 1);
  EXPECT_THAT(found.expected(0).legal(), ElementsAre("1", "4"));
  EXPECT_THAT(found.expected(0).wrong(0).elements(), ElementsAre(1));
}

TEST_F(LifecycleTest, ReadsCreateNothingAndPassAWriter) {
  EXPECT_THAT(ListedOps({}), IsEmpty());
  EXPECT_THAT(Set("1", "fixed"), HasSubstr("no finding"));
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/state"));
  File(FailureOf("Abs"));
  Start({});
  const absl::Status status = State(folder_ + "/state").With([&](Database&) {
    EXPECT_THAT(ListedOps({}), ElementsAre("Abs"));
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
}

}  // namespace
}  // namespace opdiff
