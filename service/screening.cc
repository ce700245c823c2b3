#include "service/screening.h"

#include <algorithm>

#include "backends/local.h"
#include "ops/allowance.h"
#include "wire/messages.h"

namespace opdiff {

absl::StatusOr<Oracle> Admit(const v1::Case& message, bool keep_invalid) {
  ABSL_ASSIGN_OR_RETURN(Case c, FromProto(message));
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  const Allowance::Interruptible interruptible;
  Oracle oracle(std::move(c));
  const absl::Status& status = oracle.status();
  if (absl::IsResourceExhausted(status) || absl::IsCancelled(status) ||
      (absl::IsInvalidArgument(status) && !keep_invalid)) {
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

absl::StatusOr<std::vector<std::vector<Opinion>>> ConsultPool(
    BackendPool& pool, const google::protobuf::RepeatedPtrField<std::string>& names,
    absl::Span<const Oracle> oracles) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> backends, pool.Select({names.begin(), names.end()}));
  ABSL_ASSIGN_OR_RETURN(Backend * recorded, pool.Get(kRecordedBackend));
  const Allowance::Interruptible interruptible;
  const RunOptions options{.cancelled = Allowance::Cancelled};
  if (!names.empty() || std::ranges::count(backends, recorded) > 0) {
    return Consult(oracles, backends, options);
  }
  backends.push_back(recorded);
  std::vector<std::vector<Opinion>> opinions = Consult(oracles, backends, options);
  for (std::vector<Opinion>& some : opinions) {
    std::erase_if(some, [](const Opinion& opinion) {
      return opinion.backend.name == kRecordedBackend &&
             opinion.outcome.kind == Outcome::Kind::kUnsupported;
    });
  }
  return opinions;
}

}  // namespace opdiff
