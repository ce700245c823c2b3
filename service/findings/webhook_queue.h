// The queue of new and regressed findings to post to the webhook. It is written in the transaction
// that changes the finding, so none is missed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "opdiff/v1/finding.pb.h"
#include "service/storage/database.h"

namespace opdiff {

struct WebhookMessage {
  int64_t id = 0;
  // "new" or "regressed".
  std::string event;
  v1::Finding finding;
};

// Does nothing for a declared limit or a disputed finding.
absl::Status QueueWebhookMessage(Database& db, const std::string& id, std::string_view event,
                                 int64_t now);

// Starts tracking deliveries. The first call on a database skips the messages already queued.
absl::Status Subscribe(Database& db);

// The undelivered message of the most severe finding, other than the message `except`. Skips those
// whose finding has been merged into another.
absl::StatusOr<std::optional<WebhookMessage>> NextWebhookMessage(Database& db, int64_t except = 0);
absl::Status MarkDelivered(Database& db, int64_t id);

}  // namespace opdiff
