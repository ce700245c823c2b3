// The cases of a call, each made when it is asked for.
#pragma once

#include <functional>

#include "absl/types/span.h"
#include "service/rpc/case_admission.h"

namespace opdiff {

// The messages or cases must outlive it.
struct CaseSource {
  static CaseSource Of(const google::protobuf::RepeatedPtrField<v1::Case>& messages) {
    return {messages.size(), [&messages](int i) { return ReadWithinQuota(messages[i]); }};
  }
  static CaseSource Of(absl::Span<const Case> cases) {
    return {static_cast<int>(cases.size()), [cases](int i) { return cases[i]; }};
  }

  int count;
  std::function<absl::StatusOr<Case>(int)> get;
};

}  // namespace opdiff
