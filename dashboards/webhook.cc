#include "dashboards/webhook.h"

#include <iostream>

#include "absl/strings/str_replace.h"
#include "checker/verdict.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "service/announcements.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include "httplib.h"

namespace opdiff::dashboard {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(500);
constexpr absl::Duration kLongestPause = absl::Minutes(1);
constexpr int kTimeoutSeconds = 10;

std::string Body(const Announcement& announcement) {
  const v1::Finding& finding = announcement.finding;
  // Chat services take these three for markup, such as a mention of everybody.
  const std::string title =
      absl::StrReplaceAll(finding.title(), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  const nlohmann::ordered_json body = {
      {"text",
       absl::StrCat("opdiff: ", announcement.event, " finding ", finding.id(), ": ", title)},
      {"event", announcement.event},
      {"delivery", announcement.id},
      {"finding",
       {{"id", finding.id()},
        {"backend", finding.backend()},
        {"backend_version", finding.backend_version()},
        {"verdict", Name(static_cast<Verdict>(finding.verdict()))},
        {"ops", std::vector(finding.ops().begin(), finding.ops().end())},
        {"title", finding.title()}}}};
  return body.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace

Webhook::Webhook(const std::string& origin, std::string path, State& state)
    : client_(std::make_unique<httplib::Client>(origin)), path_(std::move(path)), state_(state) {
  client_->set_connection_timeout(kTimeoutSeconds);
  client_->set_max_timeout(std::chrono::seconds(kTimeoutSeconds));
  client_->set_path_encode(false);
}

Webhook::~Webhook() {
  stop_.Notify();
  client_->stop();
  if (thread_.joinable()) thread_.join();
}

absl::StatusOr<std::unique_ptr<Webhook>> Webhook::Start(const std::string& url, State& state) {
  static const LazyRE2 kUrl = {
      R"((https?://(?:[\w.-]+|\[[[:xdigit:]:]+\])(?::\d{1,5})?)(/[!-~]*)?)"};
  std::string origin;
  std::string path;
  // The address may hold a secret, so no message repeats it.
  if (!RE2::FullMatch(url, *kUrl, &origin, &path))
    return Invalid("expected http[s]://HOST[:PORT]/PATH");
  ABSL_RETURN_IF_ERROR(state.With(Subscribe));
  std::unique_ptr<Webhook> webhook(new Webhook(origin, path.empty() ? "/" : path, state));
  webhook->thread_ = std::thread(&Webhook::Run, webhook.get());
  return webhook;
}

void Webhook::Run() {
  absl::Status last;
  for (absl::Duration pause = kPoll; !stop_.WaitForNotificationWithTimeout(pause);) {
    const absl::StatusOr<bool> delivered = DeliverNext();
    if (!delivered.ok() && delivered.status() != last) {
      std::cerr << absl::StrCat(
          "opdiff: the webhook will be tried again: ", delivered.status().message(), "\n");
    }
    last = delivered.status();
    pause = !delivered.ok() ? std::clamp(2 * pause, kPoll, kLongestPause)
            : *delivered    ? absl::ZeroDuration()
                            : kPoll;
  }
}

absl::StatusOr<bool> Webhook::DeliverNext() {
  std::optional<Announcement> next;
  ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(next, NextAnnouncement(db));
    return absl::OkStatus();
  }));
  if (!next) return false;
  const httplib::Result result = client_->Post(path_, Body(*next), "application/json");
  if (!result) return absl::UnavailableError(httplib::to_string(result.error()));
  if (result->status / 100 != 2)
    return absl::UnavailableError(absl::StrCat("it answered ", result->status));
  ABSL_RETURN_IF_ERROR(state_.With([&](Database& db) { return MarkDelivered(db, next->id); }));
  return true;
}

}  // namespace opdiff::dashboard
