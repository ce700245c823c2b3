// The first steps of judging cases that came in a request.
#pragma once

#include "checker/oracle.h"
#include "opdiff/v1/checker.pb.h"

namespace opdiff {

// As FromProto, but it refuses recipes past the thread's EvaluationQuota before it expands them.
absl::StatusOr<Case> ReadWithinQuota(const v1::Case& message);

// The oracle of a case, unless the case is invalid or past a limit. With `keep_invalid`, one that
// only breaks an operator's rule is kept. It stops when the thread's EvaluationQuota is cancelled,
// and the result must then be discarded.
absl::StatusOr<Oracle> Admit(const v1::Case& message, bool keep_invalid = false);
absl::StatusOr<Oracle> Admit(absl::StatusOr<Case> c, bool keep_invalid = false);

// The verdict on a case that was not admitted.
v1::Judgement InvalidCase(const absl::Status& status);

}  // namespace opdiff
