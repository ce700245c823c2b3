#include "service/campaigns/reasons.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "service/campaigns/campaigns.h"

namespace opdiff {

absl::Status NoteOffer(Database& db, const v1::LeaseRequest& request, int64_t now) {
  std::string names;
  for (const v1::BackendState& one : request.backends()) absl::StrAppend(&names, one.name(), "\n");
  ABSL_RETURN_IF_ERROR(
      db.Execute("DELETE FROM offers WHERE contact < ? AND worker NOT IN "
                 "(SELECT name FROM workers WHERE expires > ?)",
                 {now - kLeaseSeconds, now}));
  return db.Execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?)",
                    {request.worker(), names, now});
}

absl::StatusOr<std::string> WhyWaiting(Database& db, const v1::Campaign& campaign, int64_t now) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query("SELECT DISTINCT backends FROM offers WHERE contact >= ? OR "
                                 "worker IN (SELECT name FROM workers WHERE expires > ?)",
                                 {now - kLeaseSeconds, now}));
  const bool worked_on = std::ranges::count(campaign.workers(), "working", &v1::Worker::state) > 0;
  if (rows.empty()) return worked_on ? "" : "no worker has asked for work in the last minute";
  std::set<std::string> offered;
  for (const Database::Row& row : rows) {
    offered.merge(std::set<std::string>(absl::StrSplit(row.Text(0), '\n', absl::SkipEmpty())));
  }
  std::vector<std::string> lacking;
  for (const std::string& name : campaign.settings().backends()) {
    if (!offered.contains(name)) lacking.push_back("'" + name + "'");
  }
  if (!lacking.empty()) {
    return absl::StrCat("no worker has the backend ", absl::StrJoin(lacking, " or "),
                        "; the workers have ", absl::StrJoin(offered, ", "));
  }
  return worked_on ? "" : "no worker is free for it, or those that were have gone";
}

}  // namespace opdiff
