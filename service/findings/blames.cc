#include "service/findings/blames.h"

#include <set>

#include "service/findings/ranking.h"

namespace opdiff {

absl::Status AddBlame(Database& db, const v1::Blame& blame) {
  if (blame.cases() == 0) return absl::OkStatus();
  return db.Execute(
      "INSERT INTO blames SELECT ?1, ?2, id, ?4 FROM findings WHERE id = ?3 "
      "ON CONFLICT DO UPDATE SET cases = cases + ?4",
      {blame.op(), blame.backend(), blame.finding_id(), blame.cases()});
}

absl::Status BlameOperators(Database& db, const std::string& id, const v1::Finding& failure) {
  v1::Blame blame;
  blame.set_finding_id(id);
  blame.set_backend(failure.backend());
  blame.set_cases(failure.hits());
  for (const std::string& op : std::set(failure.ops().begin(), failure.ops().end())) {
    // The matrix names operators without their domains.
    blame.set_op(op.substr(op.rfind('.') + 1));
    ABSL_RETURN_IF_ERROR(AddBlame(db, blame));
  }
  return absl::OkStatus();
}

absl::Status GetMatrix(Database& db, v1::GetMatrixResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(R"sql(
      SELECT op, backend, cases, unsupported, failing,
        (SELECT ifnull(sum(blames.cases), 0) FROM blames JOIN findings ON id = finding
         WHERE (blames.op, blames.backend) = (tallies.op, tallies.backend) AND kind = ?)
      FROM tallies ORDER BY op, backend)sql",
                                                  {static_cast<int64_t>(FindingKind::kDefect)}));
  for (const Database::Row& row : rows) {
    v1::Tally& tally = *response.add_tallies();
    tally.set_op(row.Text(0));
    tally.set_backend(row.Text(1));
    tally.set_cases(row.Int(2));
    tally.set_unsupported(row.Int(3));
    tally.set_failing(row.Int(4));
    tally.set_blamed(row.Int(5));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
