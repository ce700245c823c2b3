#include "cli/output/job_reports.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/commands/commands.h"
#include "cli/commands/findings.h"
#include "re2/re2.h"
#include "service/export/markdown.h"
#include "wire/messages.h"

namespace opdiff::cli {
namespace {

// GitHub shows a summary of up to 1 MiB.
constexpr size_t kMaxExplained = 50;
constexpr size_t kMaxListed = 500;

std::string Xml(std::string_view raw) {
  static const LazyRE2 kForbidden = {R"([\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}])"};
  std::string text = ToUtf8(raw);
  RE2::GlobalReplace(&text, *kForbidden, " ");
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Why it does or does not fail the job.
std::string Standpoint(const FuzzSummary& summary, const v1::Finding& finding) {
  if (summary.excused.contains(finding.id())) return "not caused by the change";
  if (summary.accepted && summary.accepted->contains(finding.id())) return "in the baseline";
  if (summary.IsNew(finding) || summary.IsAcknowledged(finding)) return finding.status();
  return "seen before, and not acknowledged";
}

std::string Item(const FuzzSummary& summary, const v1::Finding& finding) {
  return absl::StrCat("`", finding.id(), "` ", markdown::Inline(finding.title()), " (",
                      markdown::Inline(finding.severity()), ", ",
                      markdown::Inline(Standpoint(summary, finding)), ")", GroupSuffix(finding));
}

std::string Changes(std::string_view heading, const std::vector<v1::Finding>& findings,
                    const std::string& (v1::Finding::*release)() const) {
  if (findings.empty()) return "";
  std::string text = absl::StrCat("**", heading, " between releases: ", findings.size(), "**\n\n");
  for (size_t i = 0; i < std::min(findings.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, "- `", findings[i].id(), "` in ",
                    markdown::Inline((findings[i].*release)()), ": ",
                    markdown::Inline(findings[i].title()), "\n");
  }
  return text + "\n";
}

}  // namespace

std::string JUnitReport(const FuzzSummary& summary) {
  const double seconds = absl::ToDoubleSeconds(summary.elapsed);
  const std::string caveats = Xml(absl::StrJoin(summary.caveats, "\n"));
  std::string tests = absl::StrFormat(
      "    <testcase classname=\"opdiff\" name=\"campaign\" time=\"%.1f\">%s"
      "<system-out>%s\n%s</system-out></testcase>\n",
      seconds,
      summary.incomplete
          ? absl::StrCat("<error message=\"the job did not do its work\">", caveats, "</error>")
          : "",
      Xml(summary.Progress()), caveats);
  int failures = 0;
  for (const v1::Finding& finding : summary.findings) {
    const std::string why = Xml(Standpoint(summary, finding));
    const bool fails = summary.FailsTheJob(finding);
    failures += fails ? 1 : 0;
    absl::StrAppend(&tests, "    <testcase classname=\"opdiff.", Xml(finding.backend_family()),
                    "\" name=\"", Xml(finding.id()), " ", Xml(finding.title()), "\">",
                    "<properties><property name=\"severity\" value=\"", Xml(finding.severity()),
                    "\"/></properties>",
                    fails ? absl::StrCat("<failure type=\"", VerdictName(finding.verdict()),
                                         "\" message=\"", why, ": ", Xml(finding.title()), "\">",
                                         Xml(finding.detail()), "</failure>")
                          : absl::StrCat("<skipped message=\"", why, "\"/>"),
                    "</testcase>\n");
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"opdiff\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" "
      "time=\"%.1f\">\n%s  </testsuite>\n</testsuites>\n",
      summary.findings.size() + 1, failures, summary.incomplete ? 1 : 0,
      summary.findings.size() - failures, seconds, tests);
}

std::string JUnitError(std::string_view error) {
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"opdiff\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n"
      "    <testcase classname=\"opdiff\" name=\"campaign\">"
      "<error message=\"%1$s\">%1$s</error></testcase>\n  </testsuite>\n</testsuites>\n",
      Xml(error));
}

std::string MarkdownError(std::string_view error) {
  return absl::StrCat("## opdiff: incomplete\n\n", markdown::Quote(ToUtf8(error)));
}

std::string MarkdownSummary(const FuzzSummary& summary) {
  const int status = summary.ExitStatus();
  const v1::CampaignSettings& settings = summary.campaign.settings();
  std::string text =
      absl::StrCat("## opdiff: ",
                   status == kExitFailure ? "failed"
                   : status == 0          ? "passed"
                                          : "incomplete",
                   "\n\n", markdown::Inline(absl::StrJoin(settings.backends(), ", ")),
                   " with `--seed ", settings.seed(), "`: ", summary.Progress(), ".\n\n");
  for (const std::string& caveat : summary.caveats) {
    absl::StrAppend(&text, "- **Not covered:** ", markdown::Inline(caveat), "\n\n");
  }
  absl::StrAppend(&text, Changes("Regressions", summary.regressions, &v1::Finding::regressed_in),
                  Changes("Fixes", summary.fixes, &v1::Finding::fixed_in));
  if (summary.declared_limits + summary.disputed > 0) {
    absl::StrAppend(&text, "Counted apart: ", summary.declared_limits, " declared limits, ",
                    summary.disputed, " disputed.\n\n");
  }
  std::vector<v1::Finding> urgent;
  std::vector<v1::Finding> others;
  for (const v1::Finding& finding : summary.findings) {
    const bool is_urgent = summary.FailsTheJob(finding) ||
                           (summary.IsNew(finding) && !summary.excused.contains(finding.id()));
    (is_urgent ? urgent : others).push_back(finding);
  }
  std::vector<std::string> rest;
  size_t explained = 0;
  for (const v1::Finding& finding : FirstOfGroups(urgent)) {
    if (explained++ < kMaxExplained) {
      absl::StrAppend(&text, "### ", Item(summary, finding), "\n\n",
                      markdown::Quote(finding.detail()));
    } else {
      rest.push_back("- " + Item(summary, finding) + "\n");
    }
  }
  for (const v1::Finding& finding : FirstOfGroups(others)) {
    rest.push_back("- " + Item(summary, finding) + "\n");
  }
  if (explained > 0)
    text += "`opdiff findings export ID --out DIR` writes a script that shows one.\n\n";
  if (rest.empty()) return text;
  const size_t count = rest.size();
  rest.resize(std::min(count, kMaxListed));
  return absl::StrCat(text, "<details><summary>", count, " other findings</summary>\n\n",
                      absl::StrJoin(rest, ""), "\n</details>\n");
}

}  // namespace opdiff::cli
