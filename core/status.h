// What each status code means in opdiff.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"  // IWYU pragma: export
#include "absl/status/statusor.h"       // IWYU pragma: export
#include "absl/strings/str_cat.h"

namespace opdiff {

// The input breaks a rule. The message says what was found and what was expected.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The input may be fine, but it needs an operator, a type or a feature that is missing here.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// The input is past a limit of core/limits.h.
template <typename... Parts>
absl::Status TooLarge(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// The specification allows the case to do anything, so no backend can be judged on it.
template <typename... Parts>
absl::Status Undefined(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// Puts "place: " before the message of a failure, keeping its code.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

}  // namespace opdiff
