// The result of running a case, as an outcome.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff {

// An unimplemented status is `unsupported`, as is a case past the limits or an undefined one. Any
// other failure is `rejected`, unless it was a cancellation.
inline Outcome ToOutcome(absl::StatusOr<std::vector<Tensor>> outputs) {
  if (outputs.ok()) return {.outputs = *std::move(outputs)};
  const absl::Status& status = outputs.status();
  if (absl::IsCancelled(status)) {
    return {.kind = Outcome::Kind::kUnavailable, .detail = std::string(status.message())};
  }
  const bool declined = absl::IsUnimplemented(status) || absl::IsResourceExhausted(status) ||
                        absl::IsFailedPrecondition(status);
  return {.kind = declined ? Outcome::Kind::kUnsupported : Outcome::Kind::kRejected,
          .detail = std::string(status.message()),
          .past_limit = absl::IsResourceExhausted(status)};
}

}  // namespace opdiff
