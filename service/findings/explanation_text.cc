#include "service/findings/explanation_text.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "service/findings/severity.h"
#include "triage/explain/describe.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

std::string FailsAndPasses(std::string_view preposition, const std::string& failing,
                           const std::string& passing) {
  if (failing.empty()) return "";
  return absl::StrCat("fails ", preposition, " ", failing, "; ",
                      passing.empty() ? "no other was seen to pass"
                                      : absl::StrCat("passes ", preposition, " ", passing));
}

// The backends whose verdict is `wanted`, each with that verdict if `with_verdict`.
std::string Backends(const v1::Explanation& why, bool (*wanted)(Verdict), bool with_verdict) {
  std::vector<std::string> names;
  for (const v1::Judgement& opinion : why.opinions()) {
    const auto verdict = static_cast<Verdict>(opinion.verdict());
    if (!wanted(verdict)) continue;
    names.push_back(opinion.backend());
    if (with_verdict) absl::StrAppend(&names.back(), " (", Name(verdict), ")");
  }
  return absl::StrJoin(names, ", ");
}

bool IsPass(Verdict verdict) { return verdict == Verdict::kPass; }
bool IsDisputed(Verdict verdict) { return verdict == Verdict::kDisputed; }
bool IsSilent(Verdict verdict) {
  return !IsPass(verdict) && !IsDisputed(verdict) && !IsFailure(verdict);
}

std::string OptimizationText(const v1::Explanation& why) {
  if (why.optimization().empty()) return "";
  // A rewriter has passes, but no levels.
  if (why.has_rewritten_case()) {
    if (why.optimization() == "none") return "fails with every named pass off too";
    return why.passes().empty() ? "" : "the pass at fault is " + absl::StrJoin(why.passes(), ", ");
  }
  if (why.optimization() == "none") return "fails with graph optimisation off too";
  std::string text =
      absl::StrCat("fails only with graph optimisation, from level ", why.optimization(), " up");
  if (!why.passes().empty()) {
    absl::StrAppend(&text, "; the pass at fault is ", absl::StrJoin(why.passes(), ", "));
  }
  return text;
}

std::string RepeatsText(const v1::Explanation& why) {
  if (why.runs() == 0) return "";
  if (why.failed_runs() == why.runs()) {
    return absl::StrFormat("every time (%d of %d re-runs failed)", why.runs(), why.runs());
  }
  return absl::StrFormat("flaky: %d of %d re-runs failed (%.0f%%)", why.failed_runs(), why.runs(),
                         100.0 * why.failed_runs() / why.runs());
}

std::string PrecisionText(const v1::Explanation& why) {
  const absl::StatusOr<Precision> precision = FromProto(why.precision());
  if (!why.has_precision() || !precision.ok()) return "";
  if (*precision == Precision{}) return "judged strictly; the backend declared no profile";
  return "judged as the backend declared: " + ToString(*precision);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> ExplanationText(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  std::vector<std::pair<std::string, std::string>> lines = {
      {"Severity", finding.severity().empty()
                       ? ""
                       : absl::StrCat(finding.severity(), ": ", finding.severity_reason())},
      {"Memory fault", std::string(InWords(why.memory_fault()))},
      {"Origin", why.origin()},
      {"Largest error",
       why.has_largest_error()
           ? absl::StrFormat("%.2g of the size of the true values", why.largest_error())
           : ""},
      {"Needs", absl::StrJoin(why.conditions(), ", ")},
      {"Unusual", absl::StrJoin(why.unusual(), ", ")},
      {"Types", FailsAndPasses("in", absl::StrJoin(why.failing_types(), ", "),
                               absl::StrJoin(why.passing_types(), ", "))},
      {"Opsets", FailsAndPasses("at", Ranges(why.failing_opsets()), Ranges(why.passing_opsets()))},
      {"Nearest pass", why.passing_change()},
      {"Wrong", Backends(why, IsFailure, /*with_verdict=*/true)},
      {"Other reading", Backends(why, IsDisputed, /*with_verdict=*/false)},
      {"Right", Backends(why, IsPass, /*with_verdict=*/false)},
      {"No opinion", Backends(why, IsSilent, /*with_verdict=*/true)},
      {"Optimisation", OptimizationText(why)},
      {"SIMD targets",
       why.targets().empty() ? "" : "fails on " + absl::StrJoin(why.targets(), ", ")},
      {"Precision", PrecisionText(why)},
      {"Repeats", RepeatsText(why)}};
  std::erase_if(lines, [](const auto& line) { return line.second.empty(); });
  return lines;
}

}  // namespace opdiff
