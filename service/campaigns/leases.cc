#include "service/campaigns/leases.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_join.h"
#include "service/campaigns/campaigns.h"
#include "service/campaigns/corpus_store.h"
#include "service/campaigns/reasons.h"
#include "service/campaigns/samples.h"
#include "service/storage/state.h"

namespace opdiff {
namespace {

using Backends = google::protobuf::RepeatedPtrField<v1::BackendState>;

constexpr size_t kMaxNameBytes = 200;
constexpr size_t kMaxBackendsBytes = 64 << 10;
// A campaign that has had no lease for longer than this was not only between two slices.
constexpr int64_t kSliceChangeMilliseconds = 1000;
constexpr int64_t kDay = 24 * 60 * 60;
// A reporter that is forgotten could have its last report counted twice.
constexpr int64_t kReporterMemory = 7 * kDay;

// For a table with the columns `campaign` and `slice`. ?1 is the time.
constexpr char kDutyIsFree[] =
    "NOT EXISTS (SELECT 1 FROM workers WHERE (campaign, slice) = (duty.campaign, duty.slice) "
    "AND expires > ?1)";

absl::StatusOr<std::string> BackendsColumn(const Backends& backends) {
  v1::Worker worker;
  *worker.mutable_backends() = backends;
  if (worker.ByteSizeLong() <= kMaxBackendsBytes) return ToColumn(worker);
  return TooLarge("the worker's backends take more than ", kMaxBackendsBytes, " bytes to describe");
}

Backends Wanted(const CampaignRow& campaign, const Backends& backends) {
  const auto& names = campaign.settings.backends();
  Backends wanted;
  for (const v1::BackendState& backend : backends) {
    if (names.empty() || std::ranges::count(names, backend.name()) > 0) *wanted.Add() = backend;
  }
  return wanted;
}

// Those that the worker could serve, now or once they are resumed.
absl::StatusOr<std::vector<CampaignRow>> Candidates(Database& db, const v1::LeaseRequest& request,
                                                    int64_t now) {
  if (request.campaign_id() == 0) {
    ABSL_ASSIGN_OR_RETURN(std::vector<CampaignRow> all, UnfinishedCampaigns(db, now));
    std::erase_if(all, [&](const CampaignRow& one) {
      return one.settings.reserved() || Wanted(one, request.backends()).empty();
    });
    return all;
  }
  ABSL_ASSIGN_OR_RETURN(CampaignRow one, ReadCampaignRow(db, request.campaign_id(), now));
  if (Wanted(one, request.backends()).empty()) {
    return Invalid("campaign ", one.id, " wants one of the backends ",
                   absl::StrJoin(one.settings.backends(), ", "), "; give it with --backends");
  }
  if (one.settings.reserved()) one.state = "running";
  return one.state == "finished" ? std::vector<CampaignRow>() : std::vector{one};
}

absl::Status AssignDuties(Database& db, const CampaignRow& campaign, const Backends& backends,
                          int64_t now, v1::Slice& slice) {
  for (const v1::BackendState& backend : backends) {
    if (backend.version().empty()) continue;
    ABSL_ASSIGN_OR_RETURN(
        const auto assigned,
        db.Query(absl::StrCat("INSERT INTO builds AS duty (backend, version, campaign, slice) "
                              "VALUES (?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE "
                              "SET campaign = ?4, slice = ?5 WHERE NOT rechecked AND ",
                              kDutyIsFree, " RETURNING 1"),
                 {now, backend.name(), backend.version(), campaign.id, slice.number()}));
    if (!assigned.empty()) slice.add_recheck(backend.name());
  }
  ABSL_ASSIGN_OR_RETURN(const bool due, NeedsMerge(db, campaign.corpus));
  if (!due) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(
      const auto assigned,
      db.Query(
          absl::StrCat("UPDATE corpora AS duty SET campaign = ?2, slice = ?3 WHERE id = ?4 AND ",
                       kDutyIsFree, " RETURNING 1"),
          {now, campaign.id, slice.number(), campaign.corpus}));
  slice.set_merge(!assigned.empty());
  return absl::OkStatus();
}

absl::Status Grant(Database& db, const CampaignRow& campaign, const v1::LeaseRequest& request,
                   absl::Time time, v1::Slice& slice) {
  const int64_t now = absl::ToUnixSeconds(time);
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("UPDATE campaigns SET slices = slices + 1, since = ifnull(since, ?) "
               "WHERE id = ? RETURNING slices",
               {now, campaign.id}));
  // The sample marks where idleness ended, which would otherwise pass for a slow start.
  ABSL_RETURN_IF_ERROR(
      NoteContact(db, campaign.id, absl::ToUnixMillis(time),
                  campaign.leases == 0 ? kSliceChangeMilliseconds : kGapMilliseconds));
  ABSL_RETURN_IF_ERROR(KeepSample(db, campaign.id));
  slice.set_campaign_id(campaign.id);
  slice.set_number(rows[0].Int(0));
  // An odd factor keeps the seeds apart, and far from those of a campaign with the next seed.
  slice.set_seed(campaign.settings.seed() + 0x9e3779b97f4a7c15 * slice.number());
  slice.set_seconds(campaign.settings.slice_seconds());
  *slice.mutable_settings() = campaign.settings;
  const Backends backends = Wanted(campaign, request.backends());
  for (const v1::BackendState& backend : backends) slice.add_backends(backend.name());
  ABSL_ASSIGN_OR_RETURN(const std::string column, BackendsColumn(backends));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "INSERT INTO workers (campaign, name, slice, expires, contact, backends) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (name, campaign) DO UPDATE "
      "SET slice = ?3, expires = ?4, contact = ?5, backends = ?6, slices = slices + 1",
      {campaign.id, request.worker(), slice.number(), now + kLeaseSeconds, now, column}));
  ABSL_RETURN_IF_ERROR(db.Execute("DELETE FROM workers WHERE contact < ?", {now - kDay}));
  ABSL_RETURN_IF_ERROR(db.Execute("DELETE FROM reporters WHERE time < ?", {now - kReporterMemory}));
  return AssignDuties(db, campaign, backends, now, slice);
}

// A slice that has lost a duty to another cannot discharge it: two merges could each drop what the
// other has kept.
absl::Status DischargeDuties(Database& db, const CampaignRow& campaign,
                             const v1::RenewLeaseRequest& request) {
  const std::vector<Database::Value> slice = {campaign.id, request.slice()};
  if (request.rechecked()) {
    ABSL_RETURN_IF_ERROR(
        db.Execute("UPDATE builds SET rechecked = 1 WHERE campaign = ? AND slice = ?", slice));
  }
  if (!request.has_merged()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto held,
                        db.Query("UPDATE corpora SET campaign = NULL, slice = NULL "
                                 "WHERE campaign = ? AND slice = ? RETURNING 1",
                                 slice));
  return held.empty() ? absl::OkStatus() : ApplyMerge(db, campaign.corpus, request.merged());
}

}  // namespace

absl::Status Lease(Database& db, const v1::LeaseRequest& request, absl::Time time,
                   v1::LeaseResponse& response) {
  if (request.worker().empty() || request.worker().size() > kMaxNameBytes) {
    return Invalid("the worker's name has ", request.worker().size(), " bytes; expected 1 to ",
                   kMaxNameBytes);
  }
  const int64_t now = absl::ToUnixSeconds(time);
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE workers SET expires = 0 WHERE name = ? AND expires > 0",
                                  {request.worker()}));
  ABSL_RETURN_IF_ERROR(BackendsColumn(request.backends()).status());
  ABSL_RETURN_IF_ERROR(NoteOffer(db, request, now));
  ABSL_ASSIGN_OR_RETURN(std::vector<CampaignRow> campaigns, Candidates(db, request, now));
  response.set_finished(campaigns.empty());
  std::erase_if(campaigns, [](const CampaignRow& one) { return one.state != "running"; });
  if (campaigns.empty()) return absl::OkStatus();
  // Among equals, one at random, so that fewer workers than campaigns still serve them all.
  std::ranges::shuffle(campaigns, absl::BitGen());
  return Grant(db, *std::ranges::min_element(campaigns, {}, &CampaignRow::leases), request, time,
               *response.mutable_slice());
}

absl::Status RenewLease(Database& db, const v1::RenewLeaseRequest& request, int64_t now,
                        v1::RenewLeaseResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const CampaignRow campaign,
                        ReadCampaignRow(db, request.campaign_id(), now));
  ABSL_RETURN_IF_ERROR(DischargeDuties(db, campaign, request));
  ABSL_RETURN_IF_ERROR(AddToCorpus(db, campaign.corpus, request.inputs()));
  ABSL_ASSIGN_OR_RETURN(const std::string column, BackendsColumn(request.backends()));
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query(R"sql(
      UPDATE workers SET contact = ?1, backends = iif(?2, ?3, backends),
        expires = CASE WHEN ?4 THEN 0 WHEN expires > ?1 THEN ?1 + ?5 ELSE expires END
      WHERE campaign = ?6 AND slice = ?7 RETURNING expires > ?1)sql",
                                 {now, request.backends_size(), column, request.end() ? 1 : 0,
                                  kLeaseSeconds, campaign.id, request.slice()}));
  response.set_stop(rows.empty() || rows[0].Int(0) == 0 || campaign.state != "running");
  if (response.stop()) return absl::OkStatus();
  // While its fuzzer shrinks or waits for a backend, the samples then show no progress.
  ABSL_RETURN_IF_ERROR(NoteContact(db, campaign.id, 1000 * now));
  return KeepSample(db, campaign.id);
}

}  // namespace opdiff
