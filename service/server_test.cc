#include "service/server.h"

#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "ops/testing/cases.h"
#include "service/findings/filing.h"
#include "triage/reducer.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

using ::testing::HasSubstr;

class ServerTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "opdiff-server-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    Restart();
  }
  void TearDown() override {
    server_.reset();
    std::filesystem::remove_all(folder_);
  }
  void Restart() {
    server_.reset();
    server_ = Server::Start({.state = folder_, .backends = {"highway"}}).value();
  }

  std::string folder_;
  std::unique_ptr<Server> server_;
};

TEST_F(ServerTest, JudgesOutputsFromElsewhere) {
  v1::JudgeRequest request;
  *request.mutable_case_() = ToProto(OneNode("Identity", {F32({1}, {1})}));
  *request.add_outputs() = ToProto(F32({1}, {2}));
  EXPECT_EQ(Rpc(server_->Channel(), &v1::Checker::Stub::Judge, request)->judgement().verdict(),
            v1::VERDICT_MISMATCH);
}

TEST_F(ServerTest, JudgesByThePrecisionInTheRequest) {
  v1::JudgeRequest request;
  *request.mutable_case_() = ToProto(OneNode("ReduceSum", {F32({2}, {2048, 1})}));
  *request.add_outputs() = ToProto(F32({1}, {2048}));
  const auto judge = [&] { return Rpc(server_->Channel(), &v1::Checker::Stub::Judge, request); };
  EXPECT_EQ(judge()->judgement().verdict(), v1::VERDICT_MISMATCH);
  request.mutable_precision()->set_accumulator(v1::D_TYPE_FLOAT16);
  EXPECT_EQ(judge()->judgement().verdict(), v1::VERDICT_PASS);
  request.mutable_precision()->set_extra_ulps(-1);
  EXPECT_TRUE(absl::IsInvalidArgument(judge().status()));
}

TEST_F(ServerTest, AFindingsLegalValuesFollowItsPrecision) {
  v1::CreateCampaignRequest create;
  create.mutable_settings()->set_max_nodes(1);
  v1::ReportRequest report;
  report.set_campaign_id(
      Rpc(server_->Channel(), &v1::Campaigns::Stub::CreateCampaign, create)->id());
  *report.add_failures() = DescribeAsItIs(
      OneNode("MatMul", {F32({1}, {2049}), F32({1}, {3})}),
      {.name = "npu", .family = "npu", .precision = {.matmul = Precision::Operands::kFloat16}},
      {Verdict::kMismatch}, "one cause");
  ASSERT_TRUE(Rpc(server_->Channel(), &v1::Campaigns::Stub::Report, report).ok());

  v1::GetFindingRequest get;
  get.set_id(Rpc(server_->Channel(), &v1::Triage::Stub::ListFindings, v1::ListFindingsRequest())
                 ->findings(0)
                 .id());
  EXPECT_EQ(Rpc(server_->Channel(), &v1::Triage::Stub::GetFinding, get)->expected(0).legal(0),
            "[6144, 6147]");
  v1::ExportFindingRequest request;
  request.set_id(get.id());
  const auto exported = Rpc(server_->Channel(), &v1::Triage::Stub::ExportFinding, request).value();
  EXPECT_THAT(exported.files(0).content(), HasSubstr("float16 matmul operands"));
  ASSERT_EQ(exported.files(1).path(), "repro.py");
  EXPECT_THAT(exported.files(1).content(), HasSubstr("6144"));
}

TEST_F(ServerTest, ARequestCannotStartAProgram) {
  v1::CheckRequest request;
  request.add_backends(absl::StrCat("x=exec:touch ", folder_, "/started"));
  EXPECT_THAT(Rpc(server_->Channel(), &v1::Checker::Stub::Check, request).status().message(),
              HasSubstr("the server has no backend"));
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/started"));
}

TEST_F(ServerTest, FindingsOutliveTheServerWithTheirSmallestExamples) {
  v1::CreateCampaignRequest create;
  create.mutable_settings()->set_max_nodes(1);
  v1::ReportRequest report;
  report.set_campaign_id(
      Rpc(server_->Channel(), &v1::Campaigns::Stub::CreateCampaign, create)->id());
  for (int64_t length = 20; length > 0; --length) {
    v1::Failure& failure = *report.add_failures();
    failure.mutable_finding()->set_backend("npu'; DROP TABLE findings; --");
    failure.mutable_finding()->set_verdict(v1::VERDICT_MISMATCH);
    failure.mutable_finding()->add_ops("Identity");
    failure.mutable_finding()->set_hits(1);
    failure.mutable_trigger()->set_message("one cause");
    *failure.mutable_example() = ToProto(OneNode("Identity", {Tensor(DType::kFloat32, {length})}));
  }
  v1::GetFindingRequest get;
  get.set_id(Rpc(server_->Channel(), &v1::Campaigns::Stub::Report, report)->finding_ids(0));
  Restart();
  const auto found = Rpc(server_->Channel(), &v1::Triage::Stub::GetFinding, get).value();
  EXPECT_EQ(found.finding().hits(), 20);
  ASSERT_EQ(found.examples_size(), kMaxExamples);
  EXPECT_EQ(found.examples(0).inputs(0).dims(0), 1);
}

TEST_F(ServerTest, ANewerDatabaseIsRefused) {
  ASSERT_TRUE(Database::Open(folder_ + "/opdiff.db", std::vector<Database::Migration>(99)).ok());
  EXPECT_THAT(Rpc(server_->Channel(), &v1::Triage::Stub::ListFindings, v1::ListFindingsRequest())
                  .status()
                  .message(),
              HasSubstr("version 99, from a newer opdiff"));
}

}  // namespace
}  // namespace opdiff
