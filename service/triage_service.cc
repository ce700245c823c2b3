#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings.h"
#include "service/services.h"
#include "service/submit.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

class TriageService final : public v1::Triage::Service {
 public:
  TriageService(State& state, BackendPool& pool) : state_(state), pool_(pool) {}

  grpc::Status ListFindings(grpc::ServerContext*, const v1::ListFindingsRequest* request,
                            v1::ListFindingsResponse* response) override {
    return ToGrpc(
        state_.With([&](Database& db) { return opdiff::ListFindings(db, *request, *response); }));
  }

  grpc::Status GetFinding(grpc::ServerContext*, const v1::GetFindingRequest* request,
                          v1::GetFindingResponse* response) override {
    return ToGrpc(state_.With(
        [&](Database& db) { return opdiff::GetFinding(db, request->id(), *response); }));
  }

  grpc::Status Submit(grpc::ServerContext*, const v1::SubmitRequest* request,
                      v1::SubmitResponse* response) override {
    return ToGrpc(opdiff::Submit(state_, pool_, *request, *response));
  }

 private:
  State& state_;
  BackendPool& pool_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTriageService(State& state, BackendPool& pool) {
  return std::make_unique<TriageService>(state, pool);
}

}  // namespace opdiff
