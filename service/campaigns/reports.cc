#include "service/campaigns/reports.h"

#include "service/auth/auth_interceptor.h"
#include "service/campaigns/report_checks.h"
#include "service/campaigns/samples.h"
#include "service/findings/blames.h"
#include "service/findings/filing.h"
#include "service/findings/ranking.h"
#include "service/findings/recheck.h"
#include "service/storage/state.h"

namespace opdiff {
namespace {

absl::Status AddCounters(Database& db, const v1::ReportRequest& report) {
  const v1::Counters& counters = report.counters();
  ABSL_ASSIGN_OR_RETURN(
      const auto updated,
      db.Query("UPDATE campaigns SET cases = cases + ?, output_elements = output_elements + ?, "
               "decisive_elements = decisive_elements + ?, coverage = max(coverage, ?) "
               "WHERE id = ? RETURNING id",
               {counters.cases(), counters.output_elements(), counters.decisive_elements(),
                counters.coverage(), report.campaign_id()}));
  if (updated.empty()) {
    return absl::NotFoundError(absl::StrCat("there is no campaign ", report.campaign_id()));
  }
  for (const v1::Tally& tally : report.tallies()) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET "
        "cases = cases + ?3, unsupported = unsupported + ?4, failing = failing + ?5",
        {tally.op(), tally.backend(), tally.cases(), tally.unsupported(), tally.failing()}));
  }
  return db.Execute("UPDATE workers SET cases = cases + ? WHERE name = ? AND campaign = ?",
                    {counters.cases(), report.worker(), report.campaign_id()});
}

absl::Status AddFindings(Database& db, const v1::ReportRequest& report, int64_t now,
                         v1::ReportResponse& response) {
  const auto link = [&](const std::string& id, bool is_new) {
    return db.Execute(
        "INSERT INTO campaign_findings VALUES (?1, ?2, ?3) "
        "ON CONFLICT DO UPDATE SET new = max(new, ?3)",
        {report.campaign_id(), id, is_new ? 1 : 0});
  };
  const auto hit = [&](const std::string& id, int64_t count, bool is_new) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::string original, AddHits(db, id, count, now));
    return link(original, is_new);
  };
  for (const v1::StoredFinding& stored : report.accepted()) {
    ABSL_ASSIGN_OR_RETURN(const std::set<std::string> ids, Accept(db, stored, now));
    response.mutable_accepted_ids()->Add(ids.begin(), ids.end());
  }
  for (const v1::Failure& failure : report.failures()) {
    ABSL_ASSIGN_OR_RETURN(const Filed filed, FileFailure(db, failure, now));
    ABSL_RETURN_IF_ERROR(link(filed.id, filed.is_new));
    ABSL_RETURN_IF_ERROR(BlameOperators(db, filed.id, failure.finding()));
    response.add_finding_ids(filed.id);
  }
  for (const v1::Blame& blame : report.blames()) ABSL_RETURN_IF_ERROR(AddBlame(db, blame));
  // A device's provisional finding may have been merged away since the fuzzer learnt of it.
  const auto unless_gone = [](const absl::Status& status) {
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  };
  for (const auto& [id, count] : report.hits()) {
    ABSL_RETURN_IF_ERROR(unless_gone(hit(id, count, false)));
  }
  for (const std::string& id : report.met_by_models()) {
    ABSL_RETURN_IF_ERROR(unless_gone(MarkMetByModel(db, id)));
  }
  for (auto next = report.replays().begin(); next != report.replays().end();) {
    const std::string& id = next->finding_id();
    std::vector<v1::VersionResult> results;
    while (next != report.replays().end() && next->finding_id() == id) results.push_back(*next++);
    for (v1::VersionResult& result : results) {
      if (result.verdict() != v1::VERDICT_PASS || !CallerIsRestricted()) continue;
      ABSL_ASSIGN_OR_RETURN(const bool credible, IsCrediblePass(db, report.campaign_id(), result));
      if (!credible) result.set_verdict(v1::VERDICT_UNJUDGED);
    }
    const absl::StatusOr<Settlement> settled = Settle(db, id, now, results);
    ABSL_RETURN_IF_ERROR(unless_gone(settled.status()));
    if (settled.ok() && settled->shown) ABSL_RETURN_IF_ERROR(hit(id, 1, settled->regressed));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RecordReport(Database& db, const v1::ReportRequest& report, absl::Time time,
                          v1::ReportResponse& response) {
  ABSL_RETURN_IF_ERROR(CheckReport(report));
  ABSL_ASSIGN_OR_RETURN(
      const auto last,
      db.Query("SELECT sequence, response FROM reporters WHERE name = ?", {report.reporter()}));
  if (!last.empty() && report.sequence() == last[0].Int(0)) {
    return FromColumn(last[0].Text(1), response);
  }
  if (!last.empty() && report.sequence() < last[0].Int(0)) {
    return absl::AlreadyExistsError(
        absl::StrCat("report ", report.sequence(), " comes after report ", last[0].Int(0)));
  }
  const int64_t now = absl::ToUnixSeconds(time);
  ABSL_RETURN_IF_ERROR(NoteContact(db, report.campaign_id(), absl::ToUnixMillis(time)));
  ABSL_RETURN_IF_ERROR(AddCounters(db, report));
  ABSL_RETURN_IF_ERROR(AddFindings(db, report, now, response));
  ABSL_RETURN_IF_ERROR(KeepSample(db, report.campaign_id()));
  if (report.reporter().empty()) return absl::OkStatus();
  return db.Execute("INSERT OR REPLACE INTO reporters VALUES (?, ?, ?, ?)",
                    {report.reporter(), report.sequence(), ToColumn(response), now});
}

}  // namespace opdiff
