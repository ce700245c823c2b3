#include "service/findings/severity.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backends/client/rewritten.h"
#include "backends/names.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

constexpr std::string_view kNames[] = {"low", "medium", "high", "critical"};

// A finding whose error was not measured has not been searched for an ordinary case either. What
// its failure needs then tells what is unusual.
std::string Unusual(const v1::Explanation& why) {
  if (!why.unusual().empty() || why.has_largest_error()) return absl::StrJoin(why.unusual(), ", ");
  static const LazyRE2 kEdge = {
      R"(an empty tensor|NaN|infinity|(?:large|tiny) values|huge .*|negative (?:epsilon|\w*scale))"};
  std::vector<std::string_view> edges;
  for (const std::string& condition : why.conditions()) {
    if (RE2::FullMatch(condition, *kEdge)) edges.push_back(condition);
  }
  return absl::StrJoin(edges, ", ");
}

// The measured error, or else that of the example's first wrong element, which the detail gives.
std::optional<double> RelativeError(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  if (why.has_largest_error()) return why.largest_error() >= 0 ? why.largest_error() : 1;
  static const LazyRE2 kElement = {R"(\] is (\S+); expected \[?([^\s,\]]+))"};
  double got = 0;
  double expected = 0;
  if (!RE2::PartialMatch(finding.detail(), *kElement, &got, &expected)) return std::nullopt;
  const double error = std::abs(got - expected) / (expected == 0 ? 1 : std::abs(expected));
  return std::isfinite(error) ? error : 1;
}

// Whether it fails in a mode such as "ort:noopt", and passes in the backend's default one. A SIMD
// target is no such mode, since it is the default on some machine.
bool NeedsOtherSettings(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  if (WithoutBuild(finding.backend()) == finding.backend_family() ||
      IsHighwayTarget(finding.backend())) {
    return false;
  }
  bool passes = false;
  for (const v1::Judgement& opinion : why.opinions()) {
    if (WithoutBuild(opinion.backend()) != finding.backend_family()) continue;
    if (opinion.verdict() != v1::VERDICT_PASS) return false;
    passes = true;
  }
  return passes;
}

Assessment AssessSilentFault(const v1::Finding& finding) {
  const v1::MemoryFault fault = finding.explanation().memory_fault();
  Assessment result{.severity = Severity::kCritical, .reason = std::string(InWords(fault))};
  if (result.reason.empty()) {
    result.reason = "a silent wrong result";
    if (const std::optional<double> error = RelativeError(finding)) {
      absl::StrAppendFormat(&result.reason, " (relative error %.2g)", *error);
      result.weight = std::min(*error, 1.0);
    }
  }
  const std::string unusual = Unusual(finding.explanation());
  if (unusual.empty() && !NeedsOtherSettings(finding)) {
    result.reason += " on ordinary inputs and default settings";
    return result;
  }
  const bool may_crash = finding.verdict() != v1::VERDICT_MISMATCH ||
                         fault == v1::MEMORY_FAULT_OUT_OF_BOUNDS_READ ||
                         fault == v1::MEMORY_FAULT_OUT_OF_BOUNDS_WRITE;
  result.severity = may_crash ? Severity::kHigh : Severity::kMedium;
  result.reason += unusual.empty() ? " that the default settings avoid" : " that needs " + unusual;
  return result;
}

Assessment AssessFatalFault(const v1::Finding& finding) {
  const std::string what = finding.verdict() == v1::VERDICT_CRASH ? "a crash" : "a hang";
  if (absl::StrContains(finding.title(), " on an invalid case")) {
    return {Severity::kMedium, what + " on an invalid model"};
  }
  if (!InWords(finding.explanation().memory_fault()).empty()) return AssessSilentFault(finding);
  const std::string unusual = Unusual(finding.explanation());
  if (unusual.empty()) return {Severity::kHigh, what + " on ordinary inputs"};
  return {Severity::kHigh, absl::StrCat(what, " that needs ", unusual), 0};
}

Assessment AssessInvalidRewrite(const v1::Finding& finding) {
  const std::string unusual = Unusual(finding.explanation());
  if (unusual.empty()) return {Severity::kHigh, "an ordinary model is made invalid"};
  return {Severity::kMedium, "a model with " + unusual + " is made invalid"};
}

Assessment AssessSymptom(const v1::Finding& finding) {
  switch (finding.verdict()) {
    case v1::VERDICT_MISMATCH:
      return AssessSilentFault(finding);
    case v1::VERDICT_CRASH:
    case v1::VERDICT_TIMEOUT:
      return AssessFatalFault(finding);
    case v1::VERDICT_ACCEPTED_INVALID:
      return {Severity::kLow, "an invalid model is accepted"};
    case v1::VERDICT_DISPUTED:
      return {Severity::kLow, "the specification can be read either way"};
    default:
      if (finding.detail().starts_with(kInvalidRewrite)) return AssessInvalidRewrite(finding);
      return {Severity::kLow, finding.declared_limit() ? "a refusal that states a limit"
                                                       : "a valid model is refused with an error"};
  }
}

void Raise(Assessment& assessment, std::string_view why) {
  if (assessment.severity == Severity::kCritical) {
    assessment.weight += 2;
  } else {
    assessment.severity = static_cast<Severity>(static_cast<int>(assessment.severity) + 1);
  }
  absl::StrAppend(&assessment.reason, "; raised because ", why);
}

}  // namespace

std::string_view Name(Severity severity) { return kNames[static_cast<int>(severity)]; }

absl::StatusOr<Severity> ParseSeverity(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found != std::end(kNames)) return static_cast<Severity>(found - std::begin(kNames));
  return Invalid("unknown severity '", name, "'; expected critical, high, medium or low");
}

Assessment Assess(const v1::Finding& finding) {
  Assessment assessment = AssessSymptom(finding);
  if (finding.verdict() == v1::VERDICT_DISPUTED) return assessment;
  if (finding.met_by_model()) Raise(assessment, "one of your models meets it");
  if (finding.status() == "regressed") {
    Raise(assessment, "it was fixed and fails again");
  } else if (!finding.regressed_in().empty()) {
    Raise(assessment, "it is a regression in " + finding.regressed_in());
  }
  return assessment;
}

std::string_view InWords(v1::MemoryFault fault) {
  switch (fault) {
    case v1::MEMORY_FAULT_UNWRITTEN_OUTPUT:
      return "an unwritten output";
    case v1::MEMORY_FAULT_UNINITIALISED_READ:
      return "a read of uninitialised memory";
    case v1::MEMORY_FAULT_OUT_OF_BOUNDS_READ:
      return "an out-of-bounds read";
    case v1::MEMORY_FAULT_OUT_OF_BOUNDS_WRITE:
      return "an out-of-bounds write";
    default:
      return "";
  }
}

}  // namespace opdiff
