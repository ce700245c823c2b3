#include "dashboards/webhook.h"

#include <algorithm>
#include <iostream>

#include "dashboards/http_post.h"
#include "dashboards/webhook_body.h"
#include "re2/re2.h"
#include "wire/address.h"

namespace opdiff::dashboard {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(500);
constexpr absl::Duration kLongestPause = absl::Minutes(1);
constexpr absl::Duration kLongestRetryAfter = absl::Hours(1);
// After this many failures of one announcement, the next is tried too.
constexpr int kFailuresBeforeNext = 3;

// Whether the status blames the body, which would be refused again.
bool RefusesBody(int status) {
  return status == 400 || status == 413 || status == 415 || status == 422;
}

void SayDropped(const WebhookMessage& webhook_message, const absl::Status& why) {
  std::cerr << absl::StrCat("opdiff: the webhook did not take finding ",
                            webhook_message.finding.id(),
                            ", which is not announced: ", why.message(), "\n");
}

}  // namespace

Webhook::Webhook(std::string url, std::string path, bool use_proxy, State& state)
    : url_(std::move(url)), path_(std::move(path)), use_proxy_(use_proxy), state_(state) {}

Webhook::~Webhook() {
  stop_.Notify();
  if (thread_.joinable()) thread_.join();
}

absl::StatusOr<std::unique_ptr<Webhook>> Webhook::Start(const std::string& url, State& state) {
  static const LazyRE2 kUrl = {
      R"(https?://((?:[\w.-]+|\[[[:xdigit:]:]+\])(?::\d{1,5})?)([/?][!-~]*)?)"};
  std::string authority;
  std::string rest;
  // The address may hold a secret, so no message repeats it.
  if (!RE2::FullMatch(url, *kUrl, &authority, &rest))
    return Invalid("expected http[s]://HOST[:PORT]/PATH");
  ABSL_RETURN_IF_ERROR(state.With(Subscribe));
  // To a proxy, loopback is another machine.
  const bool use_proxy = !IsLoopback(SplitAuthority(authority).first);
  std::unique_ptr<Webhook> webhook(
      new Webhook(url, rest.substr(0, rest.find('?')), use_proxy, state));
  webhook->thread_ = std::thread(&Webhook::Run, webhook.get());
  return webhook;
}

void Webhook::Run() {
  absl::Status last;
  for (absl::Duration pause = kPoll; !stop_.WaitForNotificationWithTimeout(pause);) {
    const absl::StatusOr<bool> delivered = DeliverNext();
    if (!delivered.ok() && delivered.status() != last && !stop_.HasBeenNotified()) {
      std::cerr << absl::StrCat(
          "opdiff: the webhook will be tried again: ", delivered.status().message(), "\n");
    }
    last = delivered.status();
    failures_ = delivered.ok() ? 0 : failures_ + 1;
    pause = !delivered.ok() ? std::max(std::clamp(2 * pause, kPoll, kLongestPause), retry_after_)
            : *delivered    ? absl::ZeroDuration()
                            : kPoll;
  }
}

absl::StatusOr<bool> Webhook::DeliverNext() {
  std::optional<WebhookMessage> next;
  std::optional<WebhookMessage> later;
  ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(next, NextWebhookMessage(db));
    if (!next || failures_ < kFailuresBeforeNext) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(later, NextWebhookMessage(db, next->id));
    return absl::OkStatus();
  }));
  if (!next) return false;
  absl::Status posted = Post(*next);
  if (absl::IsUnknown(posted) && later && Post(*later).ok()) {
    // The receiver works, so if the first still fails, the fault lies in that one.
    ABSL_RETURN_IF_ERROR(state_.With([&](Database& db) { return MarkDelivered(db, later->id); }));
    posted = Post(*next);
    if (absl::IsUnknown(posted)) posted = Invalid(posted.message());
  }
  if (!posted.ok() && !absl::IsInvalidArgument(posted)) return posted;
  if (!posted.ok()) SayDropped(*next, posted);
  ABSL_RETURN_IF_ERROR(state_.With([&](Database& db) { return MarkDelivered(db, next->id); }));
  return true;
}

absl::Status Webhook::Post(const WebhookMessage& webhook_message) {
  retry_after_ = absl::ZeroDuration();
  ABSL_ASSIGN_OR_RETURN(const HttpAnswer answer,
                        PostJson(url_, WebhookBody(path_, webhook_message), use_proxy_, stop_));
  if (answer.status / 100 == 2) return absl::OkStatus();
  retry_after_ = std::min(answer.retry_after, kLongestRetryAfter);
  const bool busy = answer.status == 408 || answer.status == 429 || answer.status > 501;
  return absl::Status(RefusesBody(answer.status) ? absl::StatusCode::kInvalidArgument
                      : busy                     ? absl::StatusCode::kUnavailable
                                                 : absl::StatusCode::kUnknown,
                      absl::StrCat("it answered ", answer.status));
}

}  // namespace opdiff::dashboard
