#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings.h"
#include "service/services.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

class TriageService final : public v1::Triage::Service {
 public:
  explicit TriageService(State& state) : state_(state) {}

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

 private:
  State& state_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTriageService(State& state, BackendPool&) {
  return std::make_unique<TriageService>(state);
}

}  // namespace opdiff
