// The gRPC service `Triage`, which lists, updates, rechecks and exports findings.
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/export/export.h"
#include "service/findings/blames.h"
#include "service/findings/bulk_update.h"
#include "service/findings/case_data.h"
#include "service/findings/expected.h"
#include "service/findings/findings.h"
#include "service/findings/lifecycle.h"
#include "service/findings/listing.h"
#include "service/findings/recheck.h"
#include "service/rpc/services.h"
#include "service/rpc/submit.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

class TriageService final : public v1::Triage::Service {
 public:
  TriageService(State& state, BackendPool& pool, RequestLimiter& limiter)
      : state_(state), pool_(pool), limiter_(limiter) {}

  grpc::Status ListFindings(grpc::ServerContext*, const v1::ListFindingsRequest* request,
                            v1::ListFindingsResponse* response) override {
    return ToGrpc(
        state_.Read([&](Database& db) { return opdiff::ListFindings(db, *request, *response); }));
  }

  grpc::Status GetFinding(grpc::ServerContext*, const v1::GetFindingRequest* request,
                          v1::GetFindingResponse* response) override {
    const absl::Status status =
        state_.Read([&](Database& db) { return opdiff::GetFinding(db, request->id(), *response); });
    if (!status.ok()) return ToGrpc(status);
    AddExpected(*response);
    return request->recipes() ? grpc::Status::OK : ToGrpc(ExpandRecipes(*response));
  }

  grpc::Status UpdateFinding(grpc::ServerContext*, const v1::UpdateFindingRequest* request,
                             v1::UpdateFindingResponse* response) override {
    // A mistyped id or folder should not create a state.
    const absl::Status found =
        state_.Read([&](Database& db) { return ResolveId(db, request->id()).status(); });
    if (!found.ok()) return ToGrpc(found);
    const absl::Status status = state_.With([&](Database& db) {
      return opdiff::UpdateFinding(db, *request, state_.Now(), *response->mutable_finding());
    });
    ExpandSmallRecipes(*response->mutable_finding());
    return ToGrpc(status);
  }

  grpc::Status UpdateFindings(grpc::ServerContext*, const v1::UpdateFindingsRequest* request,
                              v1::UpdateFindingsResponse* response) override {
    const absl::Status found =
        state_.Read([&](Database& db) { return IdsToUpdate(db, *request).status(); });
    if (!found.ok()) return ToGrpc(found);
    return ToGrpc(state_.With([&](Database& db) {
      return opdiff::UpdateFindings(db, *request, state_.Now(), *response);
    }));
  }

  grpc::Status RecordVersions(grpc::ServerContext*, const v1::RecordVersionsRequest* request,
                              v1::RecordVersionsResponse* response) override {
    return ToGrpc(state_.With([&](Database& db) {
      return opdiff::RecordVersions(db, *request, state_.Now(), *response);
    }));
  }

  grpc::Status Recheck(grpc::ServerContext* context, const v1::RecheckRequest* request,
                       v1::RecheckResponse* response) override {
    return ToGrpc(opdiff::Recheck(
        state_, pool_, *request, [&] { return context->IsCancelled(); }, *response));
  }

  grpc::Status GetMatrix(grpc::ServerContext*, const v1::GetMatrixRequest*,
                         v1::GetMatrixResponse* response) override {
    return ToGrpc(state_.Read([&](Database& db) { return opdiff::GetMatrix(db, *response); }));
  }

  grpc::Status DumpFindings(grpc::ServerContext*, const v1::DumpFindingsRequest* request,
                            v1::DumpFindingsResponse* response) override {
    return ToGrpc(
        state_.Read([&](Database& db) { return opdiff::DumpFindings(db, *request, *response); }));
  }

  grpc::Status CountFindings(grpc::ServerContext*, const v1::CountFindingsRequest*,
                             v1::CountFindingsResponse* response) override {
    return ToGrpc(state_.Read([&](Database& db) { return opdiff::CountFindings(db, *response); }));
  }

  grpc::Status Submit(grpc::ServerContext* context, const v1::SubmitRequest* request,
                      v1::SubmitResponse* response) override {
    return limiter_.Serve(*context, *request, request->cases_size(), [&] {
      Tally tally(limiter_.limits());
      return opdiff::Submit(state_, pool_, *request, CaseSource::Of(request->cases()), tally,
                            *response);
    });
  }

  grpc::Status ExportFinding(grpc::ServerContext*, const v1::ExportFindingRequest* request,
                             v1::ExportFindingResponse* response) override {
    return ToGrpc(opdiff::ExportFinding(state_, pool_, *request, *response));
  }

 private:
  State& state_;
  BackendPool& pool_;
  RequestLimiter& limiter_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTriageService(State& state, BackendPool& pool,
                                                 RequestLimiter& limiter) {
  return std::make_unique<TriageService>(state, pool, limiter);
}

}  // namespace opdiff
