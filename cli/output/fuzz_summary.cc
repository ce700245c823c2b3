#include "cli/output/fuzz_summary.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/commands/commands.h"
#include "cli/commands/findings.h"

namespace opdiff::cli {
namespace {

// The table lists the most severe findings, and counts the rest.
constexpr size_t kListedFindings = 25;
constexpr size_t kListedChanges = 10;

Json Ids(const std::vector<v1::Finding>& findings) {
  Json ids = Json::array();
  for (const v1::Finding& finding : findings) ids.push_back(finding.id());
  return ids;
}

// `change` is the word by which `findings list` selects them.
void PrintChanges(std::string_view heading, std::string_view change,
                  const std::vector<v1::Finding>& findings) {
  if (findings.empty()) return;
  std::cout << "\n"
            << heading << " between releases: " << findings.size()
            << " (`opdiff findings list --change " << change << "`)\n";
  std::vector<std::vector<std::string>> rows;
  for (const v1::Finding& finding : findings) {
    if (rows.size() == kListedChanges) break;
    rows.push_back({"  " + finding.id(),
                    "in " + (change == "fix" ? finding.fixed_in() : finding.regressed_in()),
                    finding.title()});
  }
  PrintTable(rows);
}

}  // namespace

double DecisiveShare(const v1::Counters& counters) {
  return static_cast<double>(counters.decisive_elements()) /
         static_cast<double>(std::max<int64_t>(counters.output_elements(), 1));
}

std::vector<v1::Finding> FirstOfGroups(const std::vector<v1::Finding>& findings) {
  const auto closed = [](const v1::Finding& one) {
    return one.status() == "fixed" || one.status() == "duplicate" || one.status() == "not_a_bug";
  };
  std::set<std::string> open;
  for (const v1::Finding& finding : findings) {
    if (!closed(finding)) open.insert(finding.group());
  }
  std::set<std::string> seen;
  std::vector<v1::Finding> first;
  for (const v1::Finding& finding : findings) {
    if (closed(finding) && open.contains(finding.group())) continue;
    if (seen.insert(finding.group()).second || finding.group().empty()) first.push_back(finding);
  }
  return first;
}

void FuzzSummary::SetFindings(std::vector<v1::Finding> hit) {
  findings.clear();
  regressions.clear();
  fixes.clear();
  disputed = declared_limits = 0;
  for (v1::Finding& finding : hit) {
    if (finding.verdict() == v1::VERDICT_DISPUTED) {
      ++disputed;
      continue;
    }
    if (finding.declared_limit()) ++declared_limits;
    if (!finding.regressed_in().empty()) regressions.push_back(finding);
    if (!finding.fixed_in().empty()) fixes.push_back(finding);
    if (!IsKeptApart(finding)) findings.push_back(std::move(finding));
  }
}

bool FuzzSummary::IsKeptApart(const v1::Finding& finding) const {
  return finding.verdict() == v1::VERDICT_DISPUTED || (finding.declared_limit() && !fail_on_limits);
}

bool FuzzSummary::IsNew(const v1::Finding& finding) const {
  if (finding.status() == "not_a_bug") return false;
  if (accepted) return !accepted->contains(finding.id());
  return std::ranges::count(campaign.new_finding_ids(), finding.id()) > 0;
}

bool FuzzSummary::IsAcknowledged(const v1::Finding& finding) const {
  return (finding.status() != "new" && finding.status() != "regressed") ||
         (accepted && accepted->contains(finding.id()));
}

bool FuzzSummary::FailsTheJob(const v1::Finding& finding) const {
  if (excused.contains(finding.id())) return false;
  return fail_on == "new" ? !IsAcknowledged(finding)
                          : fail_on == "any" && finding.status() != "not_a_bug";
}

std::vector<std::string> FuzzSummary::NewIds() const {
  std::vector<std::string> ids;
  for (const v1::Finding& finding : findings) {
    if (IsNew(finding)) ids.push_back(finding.id());
  }
  return ids;
}

int FuzzSummary::ExitStatus() const {
  const auto fails = [this](const v1::Finding& finding) { return FailsTheJob(finding); };
  return std::ranges::any_of(findings, fails) ? kExitFailure : incomplete ? kExitUsage : 0;
}

std::string FuzzSummary::Progress() const {
  const double seconds = absl::ToDoubleSeconds(elapsed);
  const v1::Counters& counters = campaign.counters();
  return absl::StrFormat(
      "%.0f s, %d cases (%.0f/s), %.1f%% decisive, %d findings (%d new); ran: %s", seconds,
      counters.cases(), static_cast<double>(counters.cases()) / seconds,
      100 * DecisiveShare(counters), findings.size(), NewIds().size(), counts);
}

std::string FuzzSummary::TimeLine() const {
  const auto share = [&](Phase phase) { return 100 * time[phase] / std::max(time.Total(), 1e-9); };
  return absl::StrFormat(
      "Time: %.0f%% generating, %.0f%% on backends, %.0f%% on their crashes and hangs, "
      "%.0f%% judging, %.0f%% on %d large cases, %.0f%% shrinking",
      share(Phase::kGenerating), share(Phase::kBackends), share(Phase::kRestarts),
      share(Phase::kJudging), share(Phase::kLarge), large_cases, share(Phase::kShrinking));
}

Json FuzzSummary::ToJson() const {
  const Json ids = Ids(findings);
  Json failing = Json::array();
  Json severities = {{"critical", 0}, {"high", 0}, {"medium", 0}, {"low", 0}};
  for (const v1::Finding& finding : findings) {
    severities[finding.severity()] = severities.value(finding.severity(), 0) + 1;
    if (FailsTheJob(finding)) failing.push_back(finding.id());
  }
  Json seconds = Json::object();
  for (size_t i = 0; i < kPhaseNames.size(); ++i) seconds[kPhaseNames[i]] = time.seconds[i];
  return {{"cases", campaign.counters().cases()},
          {"large_cases", large_cases},
          {"time", seconds},
          {"seconds", absl::ToDoubleSeconds(elapsed)},
          {"decisive_share", DecisiveShare(campaign.counters())},
          {"findings", ids.size()},
          {"new_findings", NewIds().size()},
          {"disputed", disputed},
          {"declared_limits", declared_limits},
          {"groups", FirstOfGroups(findings).size()},
          {"severities", severities},
          {"regression_ids", Ids(regressions)},
          {"fix_ids", Ids(fixes)},
          {"finding_ids", ids},
          {"new_finding_ids", NewIds()},
          {"failing_finding_ids", failing},
          {"output_elements", campaign.counters().output_elements()},
          {"coverage", campaign.counters().coverage()},
          {"campaign", campaign.id()},
          {"seed", campaign.settings().seed()}};
}

void FuzzSummary::Print() const {
  std::vector<v1::Finding> listed = FirstOfGroups(findings);
  const size_t groups = listed.size();
  listed.resize(std::min(groups, kListedFindings));
  PrintFindings(listed, /*grouped=*/true);
  if (listed.empty()) {
    std::cout << (caveats.empty() ? "No findings.\n" : "No findings in what was run.\n");
  }
  if (listed.size() < groups) {
    std::cout << "… and " << groups - listed.size() << " more: `opdiff findings list`\n";
  }
  PrintChanges("Regressions", "regression", regressions);
  PrintChanges("Fixes", "fix", fixes);
  if (declared_limits > 0) {
    std::cout << "\n"
              << declared_limits
              << " declared limits, which the backend states openly: `opdiff findings list --kind "
                 "limit`\n";
  }
  if (disputed > 0) {
    std::cout << "\n"
              << disputed
              << " disputed, where the specification can be read either way: "
                 "`opdiff findings list --verdict disputed`\n";
  }
  if (!listed.empty()) std::cout << "\n`opdiff findings show ID` explains a finding.\n";
}

}  // namespace opdiff::cli
