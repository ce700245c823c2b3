#include "service/campaigns/samples.h"

namespace opdiff {
namespace {

constexpr char kLatest[] = R"sql(
    SELECT id, reported_ms, cases, output_elements, decisive_elements, coverage,
      (SELECT count(*) FROM campaign_findings JOIN findings ON findings.id = finding
       WHERE campaign = ?1 AND kind = 0),
      EXISTS (SELECT 1 FROM samples WHERE campaign = ?1 AND time_ms = reported_ms AND after_gap)
    FROM campaigns WHERE id = ?1 )sql";

v1::Sample FromRow(const Database::Row& row) {
  v1::Sample sample;
  sample.set_time_ms(row.Int(1));
  sample.mutable_counters()->set_cases(row.Int(2));
  sample.mutable_counters()->set_output_elements(row.Int(3));
  sample.mutable_counters()->set_decisive_elements(row.Int(4));
  sample.mutable_counters()->set_coverage(row.Int(5));
  sample.set_findings(row.Int(6));
  sample.set_after_gap(row.Int(7) != 0);
  return sample;
}

absl::Status ThinOut(Database& db, int64_t campaign) {
  ABSL_ASSIGN_OR_RETURN(const auto count,
                        db.Query("SELECT count(*) FROM samples WHERE campaign = ?", {campaign}));
  if (count[0].Int(0) < kMaxSamples) return absl::OkStatus();
  // The gap before a deleted sample passes to the next.
  ABSL_RETURN_IF_ERROR(db.Execute(R"sql(
      UPDATE samples SET after_gap = 1 WHERE campaign = ?1 AND time_ms IN (
        SELECT time_ms FROM (
          SELECT time_ms, row_number() OVER times AS place, lag(after_gap) OVER times AS gap
          FROM samples WHERE campaign = ?1 WINDOW times AS (ORDER BY time_ms))
        WHERE place % 2 = 1 AND gap))sql",
                                  {campaign}));
  ABSL_RETURN_IF_ERROR(db.Execute(R"sql(
      DELETE FROM samples WHERE campaign = ?1 AND time_ms IN (
        SELECT time_ms FROM (
          SELECT time_ms, row_number() OVER (ORDER BY time_ms) AS place
          FROM samples WHERE campaign = ?1)
        WHERE place % 2 = 0))sql",
                                  {campaign}));
  return db.Execute("UPDATE campaigns SET sample_ms = 2 * sample_ms WHERE id = ?", {campaign});
}

}  // namespace

absl::StatusOr<v1::Sample> LatestSample(Database& db, int64_t campaign) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(kLatest, {campaign}));
  return FromRow(rows.at(0));
}

absl::Status NoteContact(Database& db, int64_t campaign, int64_t now_ms, int64_t least_gap_ms) {
  ABSL_ASSIGN_OR_RETURN(const auto silent,
                        db.Query("SELECT 1 FROM campaigns WHERE id = ?1 AND reported_ms < ?2 AND "
                                 "EXISTS (SELECT 1 FROM samples WHERE campaign = ?1)",
                                 {campaign, now_ms - least_gap_ms}));
  const std::string store = absl::StrCat("INSERT OR IGNORE INTO samples ", kLatest);
  if (!silent.empty()) ABSL_RETURN_IF_ERROR(db.Execute(store, {campaign}));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "UPDATE campaigns SET reported_ms = max(reported_ms, ?) WHERE id = ?", {now_ms, campaign}));
  if (silent.empty()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(db.Execute(store, {campaign}));
  ABSL_RETURN_IF_ERROR(db.Execute(
      "UPDATE samples SET after_gap = 1 WHERE campaign = ? AND time_ms = ?", {campaign, now_ms}));
  return ThinOut(db, campaign);
}

absl::Status KeepSample(Database& db, int64_t campaign) {
  ABSL_ASSIGN_OR_RETURN(const auto kept,
                        db.Query(absl::StrCat("INSERT INTO samples ", kLatest, R"sql(
      AND reported_ms >= sample_ms + (SELECT ifnull(max(time_ms), 0) FROM samples WHERE campaign = ?1)
      RETURNING 1)sql"),
                                 {campaign}));
  return kept.empty() ? absl::OkStatus() : ThinOut(db, campaign);
}

absl::Status ReadSamples(Database& db, int64_t campaign,
                         google::protobuf::RepeatedPtrField<v1::Sample>& samples) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query(absl::StrCat(kLatest,
                            "UNION SELECT * FROM samples WHERE campaign = ?1 AND time_ms < (SELECT "
                            "reported_ms FROM campaigns WHERE id = ?1) ORDER BY 2"),
               {campaign}));
  for (const Database::Row& row : rows) *samples.Add() = FromRow(row);
  return absl::OkStatus();
}

}  // namespace opdiff
