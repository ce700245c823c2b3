#include "fuzzers/generator.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "service/filing.h"
#include "service/services.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

absl::Status Create(Database& db, const v1::CampaignSettings& settings, int64_t now,
                    v1::CreateCampaignResponse& response) {
  ABSL_RETURN_IF_ERROR(SelectOperators({settings.ops().begin(), settings.ops().end()}).status());
  if (settings.max_nodes() < 1) return Invalid("max_nodes must be at least 1");
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("INSERT INTO campaigns (started, settings) VALUES (?, ?) RETURNING id",
               {now, ToColumn(settings)}));
  response.set_id(rows[0].Int(0));
  return absl::OkStatus();
}

absl::Status NoCampaign(int64_t id) {
  return absl::NotFoundError(absl::StrCat("there is no campaign ", id));
}

absl::Status Get(Database& db, int64_t id, v1::Campaign& campaign) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query(
          "SELECT settings, cases, output_elements, decisive_elements FROM campaigns WHERE id = ?",
          {id}));
  if (rows.empty()) return NoCampaign(id);
  campaign.set_id(id);
  ABSL_RETURN_IF_ERROR(FromColumn(rows[0].Text(0), *campaign.mutable_settings()));
  campaign.mutable_counters()->set_cases(rows[0].Int(1));
  campaign.mutable_counters()->set_output_elements(rows[0].Int(2));
  campaign.mutable_counters()->set_decisive_elements(rows[0].Int(3));
  ABSL_ASSIGN_OR_RETURN(
      const auto findings,
      db.Query("SELECT finding, new FROM campaign_findings WHERE campaign = ?", {id}));
  for (const Database::Row& row : findings) {
    campaign.add_finding_ids(row.Text(0));
    if (row.Int(1) != 0) campaign.add_new_finding_ids(row.Text(0));
  }
  return absl::OkStatus();
}

absl::Status Record(Database& db, const v1::ReportRequest& report, int64_t now,
                    v1::ReportResponse& response) {
  const v1::Counters& counters = report.counters();
  ABSL_ASSIGN_OR_RETURN(
      const auto updated,
      db.Query("UPDATE campaigns SET cases = cases + ?, output_elements = output_elements + ?, "
               "decisive_elements = decisive_elements + ? WHERE id = ? RETURNING id",
               {counters.cases(), counters.output_elements(), counters.decisive_elements(),
                report.campaign_id()}));
  if (updated.empty()) return NoCampaign(report.campaign_id());
  for (const v1::Tally& tally : report.tallies()) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET "
        "cases = cases + ?3, unsupported = unsupported + ?4, failing = failing + ?5",
        {tally.op(), tally.backend(), tally.cases(), tally.unsupported(), tally.failing()}));
  }
  const auto link = [&](const std::string& id, bool is_new) {
    return db.Execute(
        "INSERT INTO campaign_findings VALUES (?1, ?2, ?3) "
        "ON CONFLICT DO UPDATE SET new = max(new, ?3)",
        {report.campaign_id(), id, is_new ? 1 : 0});
  };
  for (const v1::Failure& failure : report.failures()) {
    ABSL_ASSIGN_OR_RETURN(const Filed filed, FileFailure(db, failure, now));
    ABSL_RETURN_IF_ERROR(link(filed.id, filed.is_new));
    response.add_finding_ids(filed.id);
  }
  for (const auto& [id, count] : report.hits()) {
    ABSL_ASSIGN_OR_RETURN(const std::string original, AddHits(db, id, count, now));
    ABSL_RETURN_IF_ERROR(link(original, false));
  }
  return absl::OkStatus();
}

class CampaignsService final : public v1::Campaigns::Service {
 public:
  explicit CampaignsService(State& state) : state_(state) {}

  grpc::Status CreateCampaign(grpc::ServerContext*, const v1::CreateCampaignRequest* request,
                              v1::CreateCampaignResponse* response) override {
    return ToGrpc(state_.With(
        [&](Database& db) { return Create(db, request->settings(), state_.Now(), *response); }));
  }

  grpc::Status GetCampaign(grpc::ServerContext*, const v1::GetCampaignRequest* request,
                           v1::GetCampaignResponse* response) override {
    return ToGrpc(state_.Read(
        [&](Database& db) { return Get(db, request->id(), *response->mutable_campaign()); }));
  }

  grpc::Status ListTriggers(grpc::ServerContext*, const v1::ListTriggersRequest*,
                            v1::ListTriggersResponse* response) override {
    return ToGrpc(state_.Read(
        [&](Database& db) { return opdiff::ListTriggers(db, *response->mutable_triggers()); }));
  }

  grpc::Status Report(grpc::ServerContext*, const v1::ReportRequest* request,
                      v1::ReportResponse* response) override {
    return ToGrpc(
        state_.With([&](Database& db) { return Record(db, *request, state_.Now(), *response); }));
  }

 private:
  State& state_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCampaignsService(State& state) {
  return std::make_unique<CampaignsService>(state);
}

}  // namespace opdiff
