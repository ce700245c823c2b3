#include "service/rpc/check.h"

#include <new>

#include "backends/serving/backend_service.h"
#include "checker/examine.h"
#include "checker/unspecified.h"
#include "ops/evaluation_quota.h"
#include "ops/outline.h"
#include "service/rpc/case_admission.h"
#include "service/rpc/examination.h"
#include "triage/explain/describe.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

absl::Status RunOnly(BackendPool& pool, const v1::CheckRequest& request,
                     const absl::StatusOr<Case>& c, Tally& tally,
                     v1::CheckResponse::Report& report) {
  const absl::Status status = c.ok() ? OutlineOf(*c).status() : c.status();
  tally.Count(status);
  if (!c.ok() || (!status.ok() && !absl::IsFailedPrecondition(status))) {
    return tally.Add(*report.add_judgements() = InvalidCase(status));
  }
  bool known_valid = status.ok();
  for (size_t i = 0; i < c->nodes.size(); ++i) known_valid &= IsSpecified(*c, i);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Backend*> backends,
                        pool.Select({request.backends().begin(), request.backends().end()}));
  const EvaluationQuota::Interruptible interruptible;
  for (Backend* backend : backends) {
    Opinion opinion{backend->info(),
                    backend->Run({&*c, 1}, {.cancelled = EvaluationQuota::Cancelled})[0]};
    opinion.judgement = JudgeFailure(opinion.outcome);
    if (opinion.judgement.verdict == Verdict::kRejected && !known_valid) {
      opinion.judgement.verdict = Verdict::kUnjudged;
    }
    ABSL_RETURN_IF_ERROR(
        tally.Add(*report.add_judgements() = ToProto(opinion, *c, request.return_outputs())));
  }
  return absl::OkStatus();
}

absl::Status JudgeCases(BackendPool& pool, const v1::CheckRequest& request, const CaseSource& cases,
                        Tally& tally, v1::CheckResponse& response) {
  ExaminationRequest how{.backends = {request.backends().begin(), request.backends().end()},
                         .sessions = request.sessions(),
                         .run_invalid = request.run_invalid(),
                         .every_node = request.every_node()};
  ABSL_ASSIGN_OR_RETURN(how.recorded, FromProto(request.recorded_precision()));
  const auto answer = [&](const absl::StatusOr<Oracle>& oracle, const Examined& examined) {
    tally.Count(oracle.status());
    v1::CheckResponse::Report& report = *response.add_reports();
    if (!oracle.ok()) *report.add_judgements() = InvalidCase(oracle.status());
    for (size_t i = 0; i < examined.opinions.size(); ++i) {
      *report.add_judgements() = examined.Message(i, oracle->plain(), request.return_outputs());
    }
    return tally.Add(report);
  };
  return ExamineCases(pool, how, cases, answer);
}

}  // namespace

absl::Status Check(BackendPool& pool, const v1::CheckRequest& request, const CaseSource& cases,
                   Tally& tally, v1::CheckResponse& response) try {
  if (!request.skip_judging() || cases.count == 0) {
    ABSL_RETURN_IF_ERROR(JudgeCases(pool, request, cases, tally, response));
  }
  for (int i = 0; request.skip_judging() && i < cases.count; ++i) {
    ABSL_RETURN_IF_ERROR(RunOnly(pool, request, cases.get(i), tally, *response.add_reports()));
  }
  return tally.status();
} catch (const std::bad_alloc&) {
  return TooLarge("checking it needs more memory than this process has");
}

absl::Status Judge(const v1::JudgeRequest& request, Tally& tally, v1::JudgeResponse& response) {
  if (request.has_case_() && request.has_model()) {
    return Invalid("found a case and a model; expected one of them");
  }
  ABSL_ASSIGN_OR_RETURN(const Precision precision, FromProto(request.precision()));
  Outcome outcome;
  for (const v1::Tensor& message : request.outputs()) {
    ABSL_ASSIGN_OR_RETURN(Tensor output, At("outputs", FromProto(message)));
    outcome.outputs.push_back(std::move(output));
  }
  const absl::StatusOr<Oracle> oracle = request.has_model()
                                            ? Admit(BackendService::ReadCase(request.model()))
                                            : Admit(request.case_());
  if (oracle.ok()) {
    const EvaluationQuota::Interruptible interruptible;
    std::vector<Opinion> opinions = {{{.precision = precision}, std::move(outcome)}};
    JudgeAll(*oracle, opinions);
    Examine(*oracle, opinions);
    *response.mutable_judgement() = ToProto(opinions[0], oracle->plain(), /*with_outputs=*/false);
  } else {
    *response.mutable_judgement() = InvalidCase(oracle.status());
  }
  tally.Count(oracle.status());
  return tally.status();
}

}  // namespace opdiff
