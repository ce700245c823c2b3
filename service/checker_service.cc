#include <algorithm>

#include "backends/local.h"
#include "checker/panel.h"
#include "fuzzers/triage/reducer.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "ops/case_builder.h"
#include "service/services.h"
#include "wire/messages.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

// Cases of each operator that ListOperators tries on a backend.
constexpr int kProbes = 24;

v1::Judgement ToProto(const Judgement& judgement) {
  return opdiff::ToProto(Opinion{.judgement = judgement}, Case());
}

v1::Judgement InvalidCase(const absl::Status& status) {
  return ToProto(Judgement{Verdict::kInvalid, std::string(status.message())});
}

bool Refused(const Oracle& oracle) {
  return absl::IsInvalidArgument(oracle.status()) || absl::IsResourceExhausted(oracle.status());
}

bool HasRecorded(const Case& c) {
  return std::ranges::all_of(c.outputs, [](const Output& one) { return one.recorded.has_value(); });
}

class CheckerService final : public v1::Checker::Service {
 public:
  explicit CheckerService(BackendPool& pool) : pool_(pool) {}

  grpc::Status Check(grpc::ServerContext*, const v1::CheckRequest* request,
                     v1::CheckResponse* response) override {
    return ToGrpc(Check(*request, *response));
  }

  grpc::Status Judge(grpc::ServerContext*, const v1::JudgeRequest* request,
                     v1::JudgeResponse* response) override {
    return ToGrpc(Judge(*request, *response->mutable_judgement()));
  }

  grpc::Status ListOperators(grpc::ServerContext*, const v1::ListOperatorsRequest* request,
                             v1::ListOperatorsResponse* response) override {
    return ToGrpc(ListOperators(*request, *response));
  }

 private:
  absl::Status Check(const v1::CheckRequest& request, v1::CheckResponse& response) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> backends,
                          pool_.Select({request.backends().begin(), request.backends().end()}));
    const bool by_default = request.backends().empty();
    ABSL_ASSIGN_OR_RETURN(Backend * recorded, pool_.Get(kRecordedBackend));
    const bool add_recorded = by_default && std::ranges::count(backends, recorded) == 0;
    if (add_recorded) backends.push_back(recorded);

    std::vector<Oracle> oracles;
    std::vector<v1::CheckResponse::Report*> reports;
    for (const v1::Case& message : request.cases()) {
      v1::CheckResponse::Report* report = response.add_reports();
      absl::StatusOr<Case> c = FromProto(message);
      const absl::Status wiring = c.ok() ? CheckWiring(*c) : c.status();
      if (!wiring.ok()) {
        *report->add_judgements() = InvalidCase(wiring);
        continue;
      }
      Oracle oracle(*std::move(c));
      if (Refused(oracle) && !(request.run_invalid() && absl::IsInvalidArgument(oracle.status()))) {
        *report->add_judgements() = InvalidCase(oracle.status());
        continue;
      }
      oracles.push_back(std::move(oracle));
      reports.push_back(report);
    }

    const std::vector<std::vector<Opinion>> opinions = Consult(oracles, backends);
    for (size_t i = 0; i < oracles.size(); ++i) {
      const Case& c = oracles[i].subject();
      for (const Opinion& opinion : opinions[i]) {
        if (add_recorded && opinion.backend.name == kRecordedBackend && !HasRecorded(c)) continue;
        *reports[i]->add_judgements() = ToProto(opinion, c, request.return_outputs());
      }
    }
    return absl::OkStatus();
  }

  static absl::Status Judge(const v1::JudgeRequest& request, v1::Judgement& response) {
    ABSL_ASSIGN_OR_RETURN(Case c, At("case", FromProto(request.case_())));
    Outcome outcome;
    for (const v1::Tensor& message : request.outputs()) {
      ABSL_ASSIGN_OR_RETURN(Tensor output, At("outputs", FromProto(message)));
      outcome.outputs.push_back(std::move(output));
    }
    const Oracle oracle(std::move(c));
    response = Refused(oracle) ? InvalidCase(oracle.status()) : ToProto(oracle.Judge(outcome));
    return absl::OkStatus();
  }

  absl::Status ListOperators(const v1::ListOperatorsRequest& request,
                             v1::ListOperatorsResponse& response) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Backend*> backends,
                          pool_.Select({request.backends().begin(), request.backends().end()}));
    for (const Operator& op : Operators()) {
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
      const absl::StatusOr<Case> c = GenerateSingle(op, rng);
      if (c.ok() && backend.Run({&*c, 1}, {})[0].kind == Outcome::Kind::kOutputs) return true;
    }
    return false;
  }

  BackendPool& pool_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCheckerService(BackendPool& pool) {
  return std::make_unique<CheckerService>(pool);
}

}  // namespace opdiff
