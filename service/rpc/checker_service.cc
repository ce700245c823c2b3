// The gRPC service `Checker`, which runs and judges cases.
#include "fuzzers/generate/generator.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "ops/draw/case_builder.h"
#include "ops/evaluation_quota.h"
#include "service/devices/assignments.h"
#include "service/devices/device_results.h"
#include "service/rpc/backend_listing.h"
#include "service/rpc/check.h"
#include "service/rpc/services.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

// Cases of each operator that ListOperators tries on a backend.
constexpr int kProbes = 24;

class CheckerService final : public v1::Checker::Service {
 public:
  CheckerService(State& state, BackendPool& pool, RequestLimiter& limiter)
      : state_(state), pool_(pool), limiter_(limiter) {}

  grpc::Status Check(grpc::ServerContext* context, const v1::CheckRequest* request,
                     v1::CheckResponse* response) override {
    return limiter_.Serve(*context, *request, request->cases_size(), [&] {
      Tally tally(limiter_.limits());
      return opdiff::Check(pool_, *request, CaseSource::Of(request->cases()), tally, *response);
    });
  }

  grpc::Status Judge(grpc::ServerContext* context, const v1::JudgeRequest* request,
                     v1::JudgeResponse* response) override {
    return limiter_.Serve(*context, *request, 1, [&] {
      Tally tally(limiter_.limits());
      return opdiff::Judge(*request, tally, *response);
    });
  }

  grpc::Status ListOperators(grpc::ServerContext* context, const v1::ListOperatorsRequest* request,
                             v1::ListOperatorsResponse* response) override {
    return limiter_.Serve(*context, *request, 0,
                          [&] { return ListOperators(*request, *response); });
  }

  grpc::Status ListBackends(grpc::ServerContext*, const v1::ListBackendsRequest*,
                            v1::ListBackendsResponse* response) override {
    *response = opdiff::ListBackends(pool_);
    return grpc::Status::OK;
  }

  grpc::Status Generate(grpc::ServerContext* context, const v1::GenerateRequest* request,
                        grpc::ServerWriter<v1::GenerateResponse>* writer) override {
    return ToGrpc(GenerateAssignments(
        *request, [context] { return context->IsCancelled(); },
        [writer](const v1::GenerateResponse& response) { return writer->Write(response); }));
  }

  grpc::Status SubmitResults(grpc::ServerContext* context, const v1::SubmitResultsRequest* request,
                             v1::SubmitResultsResponse* response) override {
    return limiter_.Serve(*context, *request, request->results_size(), [&] {
      return opdiff::SubmitResults(state_, *request, EvaluationQuota::Cancelled, *response);
    });
  }

 private:
  absl::Status ListOperators(const v1::ListOperatorsRequest& request,
                             v1::ListOperatorsResponse& response) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Backend*> backends,
                          pool_.Select({request.backends().begin(), request.backends().end()}));
    ABSL_ASSIGN_OR_RETURN(const std::vector<const Operator*> all, SelectOperators({}));
    for (const Operator* listed : all) {
      const Operator& op = *listed;
      if (EvaluationQuota::Cancelled()) break;
      v1::ListOperatorsResponse::Operator& entry = *response.add_operators();
      entry.set_domain(op.domain);
      entry.set_name(op.name);
      entry.set_family(op.family);
      for (const DType dtype : op.Types().List()) entry.add_dtypes(static_cast<v1::DType>(dtype));
      for (Backend* backend : backends) {
        if (Runs(*backend, op)) entry.add_backends(backend->info().name);
      }
    }
    return absl::OkStatus();
  }

  static bool Runs(Backend& backend, const Operator& op) {
    Rng rng(1);
    for (int probe = 0; probe < kProbes; ++probe) {
      const absl::StatusOr<Case> c =
          op.structural ? Generator({&op}, 1).Fresh(rng).subject() : GenerateSingle(op, rng);
      if (c.ok() && backend.Run({&*c, 1}, {})[0].kind == Outcome::Kind::kOutputs) return true;
    }
    return false;
  }

  State& state_;
  BackendPool& pool_;
  RequestLimiter& limiter_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCheckerService(State& state, BackendPool& pool,
                                                  RequestLimiter& limiter) {
  return std::make_unique<CheckerService>(state, pool, limiter);
}

}  // namespace opdiff
