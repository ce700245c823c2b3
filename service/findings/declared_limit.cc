#include "service/findings/declared_limit.h"

#include <algorithm>

#include "backends/names.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

// Whether the backend takes the case at another level of optimisation, or in another mode.
bool DependsOnOptimiser(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  if (!why.optimization().empty()) return why.optimization() != "none";
  return std::ranges::any_of(why.opinions(), [&](const v1::Judgement& opinion) {
    return opinion.verdict() == v1::VERDICT_PASS &&
           FamilyOf(opinion.backend()) == finding.backend_family() &&
           WithoutBuild(opinion.backend()) != WithoutBuild(finding.backend());
  });
}

}  // namespace

bool StatesLimit(std::string_view message) {
  static const LazyRE2 kInternal = {
      R"((?i)inference ?error|\b(?:type|shape) inference|\binternal\b|assert|\bcheck failed|panic)"
      R"(|unreachable|\bbug\b|mismatch|invalid model|model is invalid|\bnull(?:ptr)? ?(?:pointer|$))"
      R"(|\b(?:Index|Key|Attribute|Name|Type|Memory|ZeroDivision) ?Error\b)"};
  // The source of a condition that was checked, which a sentence for the user may follow.
  static const LazyRE2 kCondition = {R"((?s).* was (?:false|not true)\.)"};
  static const LazyRE2 kLimit = {
      R"((?i)\b(?:(?:must|should|has to|needs to|is expected to) (?:not )?(?:be|have)|requires)"
      R"(|by design|unsupported|unimplemented|(?:not|n't) (?:yet |currently )?(?:support|implement)\w*)"
      R"(|supports? only|only (?:\S+ ){0,8}(?:supports?|supported|allowed|implemented|can be))"
      R"(|(?:cannot|can't|can not) \w+ (?:an? )?(?:scalars?|empty))\b)"};
  if (RE2::PartialMatch(message, *kInternal)) return false;
  RE2::Consume(&message, *kCondition);
  return RE2::PartialMatch(message, *kLimit);
}

bool IsDeclaredLimit(const v1::Finding& finding) {
  const v1::Explanation& why = finding.explanation();
  return finding.verdict() == v1::VERDICT_REJECTED && finding.status() != "confirmed" &&
         finding.status() != "known" && why.failed_runs() == why.runs() &&
         !DependsOnOptimiser(finding) && StatesLimit(finding.detail());
}

}  // namespace opdiff
