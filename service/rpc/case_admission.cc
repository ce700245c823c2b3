#include "service/rpc/case_admission.h"

#include <cstdint>
#include <utility>

#include "ops/evaluation_quota.h"
#include "ops/outline.h"
#include "service/findings/case_data.h"
#include "wire/messages.h"

namespace opdiff {

absl::StatusOr<Case> ReadWithinQuota(const v1::Case& message) {
  int64_t spent = RecipeElements(message);
  EvaluationQuota::NoteWork(0);
  ABSL_RETURN_IF_ERROR(
      At(absl::StrCat("recipes of ", spent, " elements"), EvaluationQuota::Charge({}, spent)));
  return FromProto(message);
}

absl::StatusOr<Oracle> Admit(const v1::Case& message, bool keep_invalid) {
  return Admit(ReadWithinQuota(message), keep_invalid);
}

absl::StatusOr<Oracle> Admit(absl::StatusOr<Case> c, bool keep_invalid) {
  ABSL_RETURN_IF_ERROR(c.status());
  ABSL_RETURN_IF_ERROR(CheckWiring(*c));
  const EvaluationQuota::Interruptible interruptible;
  Oracle oracle(*std::move(c));
  absl::Status status = oracle.status();
  if (absl::IsInvalidArgument(status) && keep_invalid) return oracle;
  // The bounds have stopped short of the end of the graph.
  if (absl::IsResourceExhausted(status) || absl::IsFailedPrecondition(status) ||
      absl::IsUnimplemented(status)) {
    const absl::Status rest = OutlineOf(oracle.subject()).status();
    if (absl::IsResourceExhausted(status) || absl::IsResourceExhausted(rest)) status = rest;
  }
  if (absl::IsResourceExhausted(status) || absl::IsCancelled(status) ||
      absl::IsInvalidArgument(status)) {
    return status;
  }
  return oracle;
}

v1::Judgement InvalidCase(const absl::Status& status) {
  v1::Judgement judgement;
  judgement.set_verdict(v1::VERDICT_INVALID);
  judgement.set_detail(ToUtf8(status.message()));
  return judgement;
}

}  // namespace opdiff
