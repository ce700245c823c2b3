#include "service/campaigns/campaigns.h"

#include "fuzzers/generate/settings.h"
#include "service/auth/auth_interceptor.h"
#include "service/campaigns/corpus_store.h"
#include "service/campaigns/reasons.h"
#include "service/campaigns/samples.h"
#include "service/storage/state.h"

namespace opdiff {
namespace {

constexpr int kMaxNodes = 1000;
constexpr size_t kMaxNameBytes = 200;
constexpr int64_t kUsualSliceSeconds = 600;

// ?1 is the time, and ?2 the life of a lease, for which a reserved campaign awaits its first.
constexpr char kSelect[] = R"sql(
    SELECT id, settings, corpus, leases,
      iif((max_cases > 0 AND cases >= max_cases)
            OR (max_seconds > 0 AND seconds + ifnull(?1 - since, 0) >= max_seconds)
            OR (reserved AND leases = 0 AND (slices > 0 OR ?1 > started + ?2)),
          'finished', state) AS present
    FROM (SELECT *, (SELECT count(*) FROM workers WHERE campaign = id AND expires > ?1) AS leases
          FROM campaigns) )sql";

absl::StatusOr<std::vector<CampaignRow>> Select(Database& db, std::string_view clauses, int64_t now,
                                                int64_t parameter) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query(absl::StrCat(kSelect, clauses), {now, kLeaseSeconds, parameter}));
  std::vector<CampaignRow> campaigns;
  for (const Database::Row& row : rows) {
    campaigns.push_back(
        {.id = row.Int(0), .state = row.Text(4), .corpus = row.Int(2), .leases = row.Int(3)});
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(1), campaigns.back().settings));
  }
  return campaigns;
}

absl::Status Check(const v1::CampaignSettings& settings) {
  if (!(settings.large_share() >= 0 && settings.large_share() <= 0.9)) {
    return Invalid("large_share is ", settings.large_share(), "; expected 0 to 0.9");
  }
  if (settings.max_nodes() < 1 || settings.max_nodes() > kMaxNodes) {
    return Invalid("max_nodes is ", settings.max_nodes(), "; expected 1 to ", kMaxNodes);
  }
  if (std::min({settings.max_cases(), settings.max_seconds(), settings.slice_seconds()}) < 0) {
    return Invalid("max_cases, max_seconds and slice_seconds cannot be negative");
  }
  if (settings.name().size() > kMaxNameBytes) {
    return Invalid("the name has ", settings.name().size(), " bytes; expected at most ",
                   kMaxNameBytes);
  }
  for (const std::string& backend : settings.backends()) {
    if (backend.find('=') == std::string::npos) continue;
    return Invalid("a campaign only names its backends; give '", backend, "' to `opdiff work`");
  }
  return GeneratorFor(settings).status();
}

absl::Status ReadWorkers(Database& db, int64_t now, v1::Campaign& campaign) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT backends, name, contact, expires, slices, cases FROM workers "
               "WHERE campaign = ? ORDER BY expires <= ?, name",
               {campaign.id(), now}));
  for (const Database::Row& row : rows) {
    v1::Worker& worker = *campaign.add_workers();
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(0), worker));
    worker.set_name(row.Text(1));
    worker.set_last_contact(row.Int(2));
    worker.set_state(row.Int(3) > now ? "working" : row.Int(3) == 0 ? "left" : "lost");
    worker.set_slices(row.Int(4));
    worker.set_cases(row.Int(5));
  }
  return absl::OkStatus();
}

void NoteEnd(bool by_hand, v1::Campaign& campaign) {
  const v1::CampaignSettings& settings = campaign.settings();
  if (by_hand) {
    campaign.set_reason("someone has finished it");
  } else if (settings.max_cases() > 0 && campaign.counters().cases() >= settings.max_cases()) {
    campaign.set_reason("it has reached its limit of cases");
  } else if (settings.reserved()) {
    campaign.set_reason("the command that ran it has ended");
  } else {
    campaign.set_reason("it has reached its time limit");
    campaign.set_seconds(settings.max_seconds());
  }
}

// All but its lists of findings.
absl::StatusOr<v1::Campaign> Describe(Database& db, const CampaignRow& row, int64_t now) {
  v1::Campaign campaign;
  campaign.set_id(row.id);
  *campaign.mutable_settings() = row.settings;
  campaign.set_state(row.state);
  ABSL_ASSIGN_OR_RETURN(const v1::Sample totals, LatestSample(db, row.id));
  *campaign.mutable_counters() = totals.counters();
  campaign.set_findings(totals.findings());
  ABSL_ASSIGN_OR_RETURN(const auto rest, db.Query(R"sql(
      SELECT started, entries, team, state,
        seconds + max(ifnull(iif(?1, ?2, reported_ms / 1000) - since, 0), 0)
      FROM campaigns JOIN corpora ON corpora.id = corpus WHERE campaigns.id = ?3)sql",
                                                  {row.state == "finished" ? 0 : 1, now, row.id}));
  campaign.set_started(rest[0].Int(0));
  campaign.set_corpus_entries(rest[0].Int(1));
  campaign.set_team(rest[0].Text(2));
  campaign.set_seconds(rest[0].Int(4));
  ABSL_RETURN_IF_ERROR(ReadWorkers(db, now, campaign));
  if (row.state == "finished") NoteEnd(rest[0].Text(3) == "finished", campaign);
  if (row.state == "running" && !row.settings.reserved()) {
    ABSL_ASSIGN_OR_RETURN(*campaign.mutable_reason(), WhyWaiting(db, campaign, now));
  }
  return campaign;
}

}  // namespace

absl::StatusOr<int64_t> CreateCampaign(Database& db, const v1::CreateCampaignRequest& request,
                                       int64_t now) {
  v1::CampaignSettings settings = request.settings();
  ABSL_RETURN_IF_ERROR(Check(settings));
  if (settings.slice_seconds() == 0) settings.set_slice_seconds(kUsualSliceSeconds);
  ABSL_ASSIGN_OR_RETURN(const int64_t corpus, CorpusFor(db, settings));
  ABSL_RETURN_IF_ERROR(AddToCorpus(db, corpus, request.seeds()));
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query(
          "INSERT INTO campaigns (started, settings, reserved, max_cases, max_seconds, corpus, "
          "reported_ms, sample_ms, team) VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1000 * ?1, ?7, ?8) "
          "RETURNING id",
          {now, ToColumn(settings), settings.reserved() ? 1 : 0, settings.max_cases(),
           settings.max_seconds(), corpus, kFirstSampleMilliseconds, CallingTeam()}));
  return rows[0].Int(0);
}

absl::StatusOr<CampaignRow> ReadCampaignRow(Database& db, int64_t id, int64_t now) {
  ABSL_ASSIGN_OR_RETURN(std::vector<CampaignRow> rows, Select(db, "WHERE id = ?3", now, id));
  if (rows.empty()) return absl::NotFoundError(absl::StrCat("there is no campaign ", id));
  return std::move(rows[0]);
}

absl::StatusOr<std::vector<CampaignRow>> UnfinishedCampaigns(Database& db, int64_t now) {
  return Select(db, "WHERE present != 'finished' ORDER BY id LIMIT ?3", now, -1);
}

absl::StatusOr<v1::Campaign> GetCampaign(Database& db, int64_t id, int64_t now) {
  ABSL_ASSIGN_OR_RETURN(const CampaignRow row, ReadCampaignRow(db, id, now));
  ABSL_ASSIGN_OR_RETURN(v1::Campaign campaign, Describe(db, row, now));
  ABSL_ASSIGN_OR_RETURN(
      const auto findings,
      db.Query("SELECT finding, new FROM campaign_findings WHERE campaign = ?", {id}));
  for (const Database::Row& finding : findings) {
    campaign.add_finding_ids(finding.Text(0));
    if (finding.Int(1) != 0) campaign.add_new_finding_ids(finding.Text(0));
  }
  return campaign;
}

absl::Status ListCampaigns(Database& db, const v1::ListCampaignsRequest& request, int64_t now,
                           v1::ListCampaignsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(std::vector<CampaignRow> rows, UnfinishedCampaigns(db, now));
  std::ranges::reverse(rows);
  ABSL_ASSIGN_OR_RETURN(const std::vector<CampaignRow> finished,
                        Select(db, "WHERE present = 'finished' ORDER BY id DESC LIMIT ?3", now,
                               std::max(request.finished(), 0)));
  rows.insert(rows.end(), finished.begin(), finished.end());
  for (CampaignRow& row : rows) {
    row.settings.clear_signatures();
    ABSL_ASSIGN_OR_RETURN(*response.add_campaigns(), Describe(db, row, now));
  }
  return absl::OkStatus();
}

absl::Status SetCampaignState(Database& db, int64_t id, std::string_view state, int64_t now) {
  if (state != "running" && state != "paused" && state != "finished") {
    return Invalid("the state is '", state, "'; expected running, paused or finished");
  }
  ABSL_ASSIGN_OR_RETURN(const CampaignRow row, ReadCampaignRow(db, id, now));
  ABSL_ASSIGN_OR_RETURN(const auto team, db.Query("SELECT team FROM campaigns WHERE id = ?", {id}));
  if (CallerIsRestricted() && team[0].Text(0) != CallingTeam()) {
    return absl::PermissionDeniedError(absl::StrCat("team ", CallingTeam(),
                                                    " has not created campaign ", id,
                                                    ", so changing it needs the role admin"));
  }
  if (row.state == state) return absl::OkStatus();
  if (row.state == "finished" || row.settings.reserved()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "campaign ", id,
        row.state == "finished" ? " has finished; create another, which shares its corpus"
                                : " belongs to an `opdiff fuzz`, and ends when that does"));
  }
  return db.Execute(
      "UPDATE campaigns SET state = ?, seconds = seconds + ifnull(? - since, 0), since = NULL "
      "WHERE id = ?",
      {state, now, id});
}

}  // namespace opdiff
