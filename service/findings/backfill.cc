#include "service/findings/backfill.h"

#include "service/findings/blames.h"
#include "service/findings/findings.h"
#include "service/findings/groups.h"
#include "service/findings/ranking.h"
#include "service/findings/title.h"

namespace opdiff {

absl::Status BackfillVersion2(Database& db) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query("SELECT id, title FROM findings"));
  for (const Database::Row& row : rows) {
    ABSL_RETURN_IF_ERROR(Rank(db, row.Text(0)));
    // That release did not record which operator and backend each hit was of.
    ABSL_ASSIGN_OR_RETURN(const v1::Finding finding, ReadFinding(db, row.Text(0)));
    if (finding.duplicate_of().empty()) {
      ABSL_RETURN_IF_ERROR(BlameOperators(db, finding.id(), finding));
    }
    ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET title = ?1 WHERE id = ?2 AND title != ?1",
                                    {FitTitle(row.Text(1)), row.Text(0)}));
  }
  return GroupUngrouped(db);
}

}  // namespace opdiff
