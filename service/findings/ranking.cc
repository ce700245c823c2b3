#include "service/findings/ranking.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_join.h"
#include "service/findings/declared_limit.h"
#include "service/findings/findings.h"
#include "service/findings/lifecycle.h"
#include "service/findings/severity.h"
#include "service/findings/versions.h"

namespace opdiff {
namespace {

// A weight is stored as an integer, which this keeps exact enough for an error of float64.
constexpr double kWeightScale = 1e17;

bool NeedsOptimizer(const v1::Finding& finding) {
  const std::string& level = finding.explanation().optimization();
  return !level.empty() && level != "none";
}

// What is true of it though its title may lack the room, or use another word.
std::string Keywords(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  return absl::StrJoin(
      std::initializer_list<std::string_view>{
          absl::StrJoin(why.passes(), " "), absl::StrJoin(why.conditions(), " "),
          InWords(why.memory_fault()), finding.verdict() == v1::VERDICT_TIMEOUT ? "hangs" : "",
          why.failed_runs() < why.runs() ? "flaky" : "",
          NeedsOptimizer(finding) ? "optimisers optimisations optimised" : ""},
      " ");
}

}  // namespace

absl::Status Rank(Database& db, const std::string& id) {
  v1::GetFindingResponse found;
  v1::Finding& finding = *found.mutable_finding();
  ABSL_ASSIGN_OR_RETURN(finding, ReadFinding(db, id));
  ABSL_RETURN_IF_ERROR(ReadVersions(db, finding.id(), found));
  const VersionSummary versions = SummarizeVersions(found);
  finding.set_regressed_in(versions.regressed_in);
  finding.set_declared_limit(IsDeclaredLimit(finding));
  const FindingKind kind = finding.verdict() == v1::VERDICT_DISPUTED ? FindingKind::kDisputed
                           : finding.declared_limit()                ? FindingKind::kDeclaredLimit
                                                                     : FindingKind::kDefect;
  const Assessment assessment = Assess(finding);
  return db.Execute(
      "UPDATE findings SET kind = ?, computed_severity = ?, severity_reason = ?, weight = ?, "
      "regressed_in = ?, fixed_in = ?, needs_optimizer = ?, keywords = ? WHERE id = ?",
      {static_cast<int64_t>(kind), static_cast<int64_t>(assessment.severity), assessment.reason,
       int64_t{std::llround(assessment.weight * kWeightScale)}, versions.regressed_in,
       versions.fixed_in, NeedsOptimizer(finding) ? 1 : 0, Keywords(finding), finding.id()});
}

absl::Status MarkMetByModel(Database& db, const std::string& id) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, id));
  for (const std::string& one : chain) {
    ABSL_ASSIGN_OR_RETURN(
        const auto changed,
        db.Query("UPDATE findings SET met_by_model = 1 WHERE id = ? AND NOT met_by_model "
                 "RETURNING 1",
                 {one}));
    if (!changed.empty()) ABSL_RETURN_IF_ERROR(Rank(db, one));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
