// The gRPC service `Campaigns`: campaigns, leases, corpora and workers' reports.
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "service/campaigns/campaigns.h"
#include "service/campaigns/corpus_store.h"
#include "service/campaigns/leases.h"
#include "service/campaigns/reports.h"
#include "service/campaigns/samples.h"
#include "service/findings/filing.h"
#include "service/rpc/services.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

class CampaignsService final : public v1::Campaigns::Service {
 public:
  explicit CampaignsService(State& state) : state_(state) {}

  grpc::Status CreateCampaign(grpc::ServerContext*, const v1::CreateCampaignRequest* request,
                              v1::CreateCampaignResponse* response) override {
    return ToGrpc(state_.With([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const int64_t id, opdiff::CreateCampaign(db, *request, state_.Now()));
      response->set_id(id);
      return absl::OkStatus();
    }));
  }

  grpc::Status GetCampaign(grpc::ServerContext*, const v1::GetCampaignRequest* request,
                           v1::GetCampaignResponse* response) override {
    return ToGrpc(state_.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(*response->mutable_campaign(),
                            opdiff::GetCampaign(db, request->id(), state_.Now()));
      if (!request->with_samples()) return absl::OkStatus();
      ABSL_RETURN_IF_ERROR(ReadSamples(db, request->id(), *response->mutable_samples()));
      const int64_t now_ms = absl::ToUnixMillis(state_.Clock());
      const std::string& state = response->campaign().state();
      const bool silent = now_ms - response->samples().rbegin()->time_ms() > kGapMilliseconds;
      if (state == "paused" || (state == "running" && silent))
        response->set_silent_until_ms(now_ms);
      return absl::OkStatus();
    }));
  }

  grpc::Status ListCampaigns(grpc::ServerContext*, const v1::ListCampaignsRequest* request,
                             v1::ListCampaignsResponse* response) override {
    return ToGrpc(state_.Read([&](Database& db) {
      return opdiff::ListCampaigns(db, *request, state_.Now(), *response);
    }));
  }

  grpc::Status UpdateCampaign(grpc::ServerContext*, const v1::UpdateCampaignRequest* request,
                              v1::UpdateCampaignResponse* response) override {
    // A mistyped id or folder should not create a state.
    const absl::Status found = state_.Read(
        [&](Database& db) { return ReadCampaignRow(db, request->id(), state_.Now()).status(); });
    if (!found.ok()) return ToGrpc(found);
    return ToGrpc(state_.With([&](Database& db) -> absl::Status {
      ABSL_RETURN_IF_ERROR(SetCampaignState(db, request->id(), request->state(), state_.Now()));
      ABSL_ASSIGN_OR_RETURN(*response->mutable_campaign(),
                            opdiff::GetCampaign(db, request->id(), state_.Now()));
      return absl::OkStatus();
    }));
  }

  grpc::Status Lease(grpc::ServerContext*, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override {
    return ToGrpc(state_.With(
        [&](Database& db) { return opdiff::Lease(db, *request, state_.Clock(), *response); }));
  }

  grpc::Status RenewLease(grpc::ServerContext*, const v1::RenewLeaseRequest* request,
                          v1::RenewLeaseResponse* response) override {
    return ToGrpc(state_.With(
        [&](Database& db) { return opdiff::RenewLease(db, *request, state_.Now(), *response); }));
  }

  grpc::Status GetCorpus(grpc::ServerContext*, const v1::GetCorpusRequest* request,
                         v1::GetCorpusResponse* response) override {
    return ToGrpc(state_.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const CampaignRow campaign,
                            ReadCampaignRow(db, request->campaign_id(), state_.Now()));
      return ReadCorpus(db, campaign.corpus, request->after(), *response);
    }));
  }

  grpc::Status ListTriggers(grpc::ServerContext*, const v1::ListTriggersRequest* request,
                            v1::ListTriggersResponse* response) override {
    return ToGrpc(state_.Read(
        [&](Database& db) { return opdiff::ListTriggers(db, request->after(), *response); }));
  }

  grpc::Status Report(grpc::ServerContext*, const v1::ReportRequest* request,
                      v1::ReportResponse* response) override {
    return ToGrpc(state_.With(
        [&](Database& db) { return RecordReport(db, *request, state_.Clock(), *response); }));
  }

 private:
  State& state_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCampaignsService(State& state) {
  return std::make_unique<CampaignsService>(state);
}

}  // namespace opdiff
