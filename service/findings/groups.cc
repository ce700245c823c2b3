#include "service/findings/groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "service/storage/state.h"
#include "triage/group/kinship.h"

namespace opdiff {
namespace {

struct StoredTrigger {
  std::string finding;
  v1::Verdict verdict;
  v1::Trigger trigger;
};

// Oldest first.
absl::StatusOr<std::vector<StoredTrigger>> TriggersOf(Database& db, const std::string& family) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT finding, verdict, json FROM triggers WHERE family = ? ORDER BY rowid",
               {family}));
  std::vector<StoredTrigger> all;
  for (const Database::Row& row : rows) {
    all.push_back({row.Text(0), static_cast<v1::Verdict>(row.Int(1))});
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(2), all.back().trigger));
  }
  return all;
}

Kin KinAmong(const std::vector<StoredTrigger>& all, const Cause& cause) {
  Kin kin;
  for (const StoredTrigger& known : all) {
    const Kinship kinship = KinshipOf({known.verdict, known.trigger}, cause);
    if (kinship == Kinship::kSame && kin.same.empty()) kin.same = known.finding;
    if (kinship != Kinship::kNone) kin.related.push_back(known.finding);
  }
  return kin;
}

}  // namespace

absl::StatusOr<Kin> FindKin(Database& db, const std::string& family, v1::Verdict verdict,
                            const v1::Trigger& trigger) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<StoredTrigger> all, TriggersOf(db, family));
  return KinAmong(all, {verdict, trigger});
}

absl::Status JoinGroups(Database& db, const std::string& id,
                        const std::vector<std::string>& others) {
  std::set<std::string> members(others.begin(), others.end());
  members.insert(id);
  // By the age of the finding that names each.
  std::map<int64_t, std::string> groups;
  for (const std::string& member : members) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "UPDATE findings SET cause_group = id WHERE id = ? AND cause_group IS NULL", {member}));
    ABSL_ASSIGN_OR_RETURN(
        const auto rows,
        db.Query("SELECT min(rowid), cause_group FROM findings WHERE cause_group = "
                 "(SELECT cause_group FROM findings WHERE id = ?)",
                 {member}));
    groups[rows[0].Int(0)] = rows[0].Text(1);
  }
  for (auto other = std::next(groups.begin()); other != groups.end(); ++other) {
    ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET cause_group = ? WHERE cause_group = ?",
                                    {groups.begin()->second, other->second}));
  }
  return absl::OkStatus();
}

absl::Status GroupUngrouped(Database& db) {
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT id, family FROM findings WHERE cause_group IS NULL ORDER BY family, rowid"));
  std::vector<StoredTrigger> all;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || rows[i].Text(1) != rows[i - 1].Text(1)) {
      ABSL_ASSIGN_OR_RETURN(all, TriggersOf(db, rows[i].Text(1)));
    }
    const std::string id = rows[i].Text(0);
    std::vector<std::string> related;
    for (const StoredTrigger& own : all) {
      if (own.finding != id) continue;
      std::ranges::move(KinAmong(all, {own.verdict, own.trigger}).related,
                        std::back_inserter(related));
    }
    ABSL_RETURN_IF_ERROR(JoinGroups(db, id, related));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
