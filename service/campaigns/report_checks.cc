#include "service/campaigns/report_checks.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/match.h"
#include "backends/names.h"
#include "checker/verdict.h"
#include "core/limits.h"
#include "service/findings/case_data.h"
#include "service/storage/state.h"
#include "triage/shrink/probe.h"

namespace opdiff {
namespace {

// Far beyond any worker's, and low enough that millions of such reports overflow no total.
constexpr int64_t kMaxCount = int64_t{1} << 40;
constexpr size_t kMaxReporterBytes = 200;
constexpr size_t kMaxNameBytes = 4 << 10;
constexpr size_t kMaxTextBytes = 1 << 20;
// Filing expands the recipes of each example, at a few nanoseconds an element.
constexpr int64_t kMaxRecipeElements = int64_t{1} << 32;

// Remembers the first field that is wrong.
class Fields {
 public:
  void Count(std::string_view field, int64_t value, int64_t most = kMaxCount) {
    if (value >= 0 && value <= most) return;
    status_.Update(Invalid(field, " is ", value, "; expected 0 to ", most));
  }

  void Text(std::string_view field, std::string_view value, size_t most = kMaxNameBytes) {
    if (value.size() <= most) return;
    status_.Update(Invalid(field, " has ", value.size(), " bytes; expected at most ", most));
  }

  // The database keeps a finding's operators one to a line.
  void Op(std::string_view field, std::string_view value) {
    Text(field, value);
    if (!absl::StrContains(value, '\n')) return;
    status_.Update(Invalid(field, " has a line break; expected an operator's name"));
  }

  // Findings, replays and other versions all say what one version of a backend did.
  template <typename Message>
  void Result(const std::string& place, const Message& result) {
    Text(place + ".backend", result.backend());
    Text(place + ".backend_version", result.backend_version());
    Text(place + ".detail", result.detail(), kMaxTextBytes);
    if (v1::Verdict_IsValid(result.verdict()) && result.verdict() != v1::VERDICT_UNSPECIFIED)
      return;
    status_.Update(
        Invalid(place, ".verdict is ", result.verdict(), "; expected an opdiff.v1.Verdict"));
  }

  void Finding(const std::string& place, const v1::Finding& finding) {
    Result(place, finding);
    Text(place + ".backend_family", finding.backend_family());
    Text(place + ".title", finding.title(), kMaxTextBytes);
    for (const std::string& op : finding.ops()) Op(place + ".ops", op);
    Count(place + ".hits", finding.hits());
    const v1::Explanation& why = finding.explanation();
    Count(place + ".explanation.runs", why.runs());
    Count(place + ".explanation.failed_runs", why.failed_runs(), why.runs());
  }

  // Every worker downloads every trigger.
  void Trigger(const std::string& place, const v1::Trigger& trigger) {
    Text(place, trigger.SerializeAsString(), kMaxTextBytes);
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

}  // namespace

absl::Status CheckReport(const v1::ReportRequest& report) {
  Fields fields;
  fields.Text("reporter", report.reporter(), kMaxReporterBytes);
  fields.Text("worker", report.worker());
  fields.Count("sequence", report.sequence(), INT64_MAX);
  const v1::Counters& counters = report.counters();
  fields.Count("counters.cases", counters.cases());
  fields.Count("counters.output_elements", counters.output_elements());
  fields.Count("counters.decisive_elements", counters.decisive_elements(),
               counters.output_elements());
  fields.Count("counters.coverage", counters.coverage());
  for (const v1::Tally& tally : report.tallies()) {
    fields.Op("tallies.op", tally.op());
    fields.Text("tallies.backend", tally.backend());
    fields.Count("tallies.cases", tally.cases());
    fields.Count("tallies.unsupported", tally.unsupported(), tally.cases());
    fields.Count("tallies.failing", tally.failing(), tally.cases());
  }
  for (const v1::Blame& blame : report.blames()) {
    fields.Op("blames.op", blame.op());
    fields.Text("blames.backend", blame.backend());
    fields.Count("blames.cases", blame.cases());
  }
  for (const auto& [id, count] : report.hits()) fields.Count("hits", count);
  int64_t recipe_elements = 0;
  for (const v1::Failure& failure : report.failures()) {
    recipe_elements += RecipeElements(failure.example());
    fields.Count("the size of the recipes in failures.finding.explanation.passing_case",
                 RecipeElements(failure.finding().explanation().passing_case()), kMaxCaseElements);
    fields.Finding("failures.finding", failure.finding());
    fields.Trigger("failures.trigger", failure.trigger());
    for (const v1::Failure::Version& other : failure.other_versions()) {
      fields.Result("failures.other_versions", other);
    }
  }
  for (const v1::VersionResult& replay : report.replays()) fields.Result("replays", replay);
  for (const v1::StoredFinding& stored : report.accepted()) {
    fields.Finding("accepted.finding", stored.finding());
    for (const v1::Trigger& one : stored.triggers()) fields.Trigger("accepted.triggers", one);
    for (const auto& one : stored.examples()) recipe_elements += RecipeElements(one.case_());
  }
  fields.Count("the size of the examples' recipes", recipe_elements, kMaxRecipeElements);
  return fields.status();
}

absl::StatusOr<bool> IsCrediblePass(Database& db, int64_t campaign, const v1::VersionResult& pass) {
  ABSL_ASSIGN_OR_RETURN(const auto seen,
                        db.Query("SELECT backend, version, verdict FROM versions WHERE finding = ?",
                                 {pass.finding_id()}));
  const auto failed_there = [&](const Database::Row& row) {
    return WithoutBuild(row.Text(0)) == WithoutBuild(pass.backend()) &&
           row.Text(1) == pass.backend_version() && IsNotable(static_cast<Verdict>(row.Int(2)));
  };
  // Every finding has been seen on some version, so an id without any is not a whole id.
  if (seen.empty() || std::ranges::any_of(seen, failed_there)) return false;
  // A lease that has expired counts too, since a report may have waited for the server.
  ABSL_ASSIGN_OR_RETURN(const auto workers,
                        db.Query("SELECT backends FROM workers WHERE campaign = ?", {campaign}));
  for (const Database::Row& row : workers) {
    v1::Worker worker;
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(0), worker));
    for (const v1::BackendState& backend : worker.backends()) {
      if (backend.name() == pass.backend() && backend.version() == pass.backend_version()) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace opdiff
