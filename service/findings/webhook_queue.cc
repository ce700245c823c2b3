#include "service/findings/webhook_queue.h"

#include "service/findings/findings.h"
#include "service/findings/ranking.h"

namespace opdiff {

absl::Status QueueWebhookMessage(Database& db, const std::string& id, std::string_view event,
                                 int64_t now) {
  return db.Execute(
      "INSERT INTO announcements (finding, family, event, time) "
      "SELECT id, family, ?, ? FROM findings WHERE id = ? AND kind = ?",
      {event, now, id, static_cast<int64_t>(FindingKind::kDefect)});
}

absl::Status Subscribe(Database& db) {
  return db.Execute(
      "INSERT INTO webhook SELECT (SELECT ifnull(max(id), 0) FROM announcements) "
      "WHERE NOT EXISTS (SELECT 1 FROM webhook)");
}

absl::StatusOr<std::optional<WebhookMessage>> NextWebhookMessage(Database& db, int64_t except) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, db.Query(R"sql(
      SELECT a.id, event, finding FROM announcements AS a CROSS JOIN findings ON findings.id = finding
      WHERE NOT posted AND a.id > (SELECT delivered FROM webhook) AND a.id != ?
      ORDER BY severity DESC, weight DESC, a.id LIMIT 1)sql",
                                                  {except}));
  if (rows.empty()) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(v1::Finding finding, ReadFinding(db, rows[0].Text(2)));
  return WebhookMessage{rows[0].Int(0), rows[0].Text(1), std::move(finding)};
}

absl::Status MarkDelivered(Database& db, int64_t id) {
  return db.Execute("UPDATE announcements SET posted = 1 WHERE id = ?", {id});
}

}  // namespace opdiff
