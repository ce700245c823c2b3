// Runs, judges and examines the cases of a Check or Submit call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "checker/examine.h"
#include "checker/session_needs.h"
#include "opdiff/v1/checker.pb.h"
#include "service/rpc/backend_pool.h"
#include "service/rpc/case_source.h"

namespace opdiff {

struct ExaminationRequest {
  // Empty for the default backends, plus `recorded` for cases with recorded outputs.
  std::vector<std::string> backends;
  // The precision by which recorded outputs are judged.
  Precision recorded;
  v1::SessionUse sessions = v1::SESSION_USE_UNSPECIFIED;
  bool run_invalid = false;
  bool every_node = false;
};

// Each list has an entry for each opinion.
struct Examined {
  std::vector<Opinion> opinions;
  // The part of the graph that goes wrong, if one was found.
  std::vector<std::optional<WrongPart>> wrong;
  std::vector<SessionNeeds> needs;

  // An opinion as the caller gets it, with what its failure needs.
  v1::Judgement Message(size_t index, const Case& plain, bool with_outputs) const;
};

// Calls `answer` for each case in order. A case that is not admitted has no opinions. Work stops
// when the thread's EvaluationQuota is cancelled, and the results must then be discarded.
absl::Status ExamineCases(
    BackendPool& pool, const ExaminationRequest& request, const CaseSource& cases,
    absl::FunctionRef<absl::Status(const absl::StatusOr<Oracle>&, const Examined&)> answer);

}  // namespace opdiff
