#include "service/findings/versions.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "backends/names.h"
#include "checker/verdict.h"

namespace opdiff {
namespace {

using Results = std::vector<const v1::VersionResult*>;

// The numbers of "1.24.2" or "2.9.0+cpu". Empty for any other version, such as a commit.
std::vector<int> ReleaseNumbers(std::string_view version) {
  std::vector<int> numbers;
  for (const std::string_view part : absl::StrSplit(version.substr(0, version.find('+')), '.')) {
    if (!absl::SimpleAtoi(part, &numbers.emplace_back())) return {};
  }
  return numbers.size() > 1 ? numbers : std::vector<int>();
}

// The first of the sorted results that was released after `version`.
std::string FirstAfter(std::string_view version, const Results& results) {
  for (const v1::VersionResult* result : results) {
    if (Precedes(version, result->backend_version())) return result->backend_version();
  }
  return "";
}

std::string Names(const Results& results) {
  std::vector<std::string> names;
  for (const v1::VersionResult* result : results) {
    // A build that is named after its version, as in a bisection, says that once.
    const std::string name = absl::StrReplaceAll(
        BackendAndVersion(*result), {{absl::StrCat("@", result->backend_version(), " "), " "}});
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::string BackendAndVersion(const v1::VersionResult& result) {
  return absl::StrCat(result.backend(), result.backend_version().empty() ? "" : " ",
                      result.backend_version());
}

bool Precedes(std::string_view a, std::string_view b) {
  const std::vector<int> first = ReleaseNumbers(a);
  return !first.empty() && first < ReleaseNumbers(b);
}

VersionSummary SummarizeVersions(const v1::GetFindingResponse& found) {
  Results failing;
  // Only these can show a change: ort:noopt has always passed a defect of the optimiser.
  std::set<std::string_view> affected = {WithoutBuild(found.finding().backend())};
  for (const v1::VersionResult& result : found.versions()) {
    if (FamilyOf(result.backend()) != found.finding().backend_family()) continue;
    if (IsFailure(static_cast<Verdict>(result.verdict())) ||
        result.verdict() == found.finding().verdict()) {
      failing.push_back(&result);
      affected.insert(WithoutBuild(result.backend()));
    }
  }
  Results passing;
  for (const v1::VersionResult& result : found.versions()) {
    if (result.verdict() == v1::VERDICT_PASS && affected.contains(WithoutBuild(result.backend()))) {
      passing.push_back(&result);
    }
  }
  if (failing.empty() || failing.size() + passing.size() < 2) return {};
  for (Results* results : {&failing, &passing}) {
    std::ranges::sort(*results, {}, [](const v1::VersionResult* one) {
      return std::tuple(ReleaseNumbers(one->backend_version()), one->backend_version(),
                        one->backend());
    });
  }

  VersionSummary summary{.fixed_in = FirstAfter(failing.back()->backend_version(), passing)};
  for (const v1::VersionResult* pass : passing) {
    std::string next = FirstAfter(pass->backend_version(), failing);
    if (!next.empty()) summary.regressed_in = std::move(next);
  }
  std::vector<std::string> changes;
  if (!summary.regressed_in.empty()) changes.push_back("a regression in " + summary.regressed_in);
  if (!summary.fixed_in.empty()) changes.push_back("fixed in " + summary.fixed_in);
  summary.text =
      absl::StrCat(absl::StrJoin(changes, ", "), changes.empty() ? "" : ": ", "fails on ",
                   Names(failing), passing.empty() ? "" : "; passes on ", Names(passing));
  return summary;
}

}  // namespace opdiff
