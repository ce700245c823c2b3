#include "dashboards/webhook_body.h"

#include "absl/strings/str_replace.h"
#include "checker/verdict.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace opdiff::dashboard {
namespace {

using Json = nlohmann::ordered_json;

// Discord takes 2,000 characters, the fewest of all.
constexpr size_t kMaxTextBytes = 1900;

// A TextRun is shown as it is, where a TextBlock would be read as Markdown.
Json AdaptiveCard(const std::string& text) {
  const Json run = {{"type", "TextRun"}, {"text", text}};
  const Json block = {{"type", "RichTextBlock"}, {"inlines", Json::array({run})}};
  return {
      {"contentType", "application/vnd.microsoft.card.adaptive"},
      {"content", {{"type", "AdaptiveCard"}, {"version", "1.2"}, {"body", Json::array({block})}}}};
}

Json Body(std::string_view path, const WebhookMessage& webhook_message) {
  static const LazyRE2 kDiscord = {R"(/api(?:/v\d+)?/webhooks/\d{15,}/[\w-]+/?$)"};
  static const LazyRE2 kGoogleChat = {R"(/v1/spaces/[^/]+/messages$)"};
  static const LazyRE2 kTeams = {R"(/workflows/[^/]+/triggers/[^/]+/paths/invoke/?$)"};
  const v1::Finding& finding = webhook_message.finding;
  const std::string text = absl::StrCat("opdiff: ", webhook_message.event, " finding ",
                                        finding.id(), ": ", finding.title())
                               .substr(0, kMaxTextBytes);
  // A title comes from a worker, so each service is kept from reading a mention in it.
  if (RE2::PartialMatch(path, *kDiscord)) {
    return {{"content", text}, {"allowed_mentions", {{"parse", Json::array()}}}};
  }
  // Google Chat refuses any field that it does not know.
  if (RE2::PartialMatch(path, *kGoogleChat)) {
    return {{"text", absl::StrReplaceAll(text, {{"<", "‹"}, {">", "›"}})}};
  }
  Json body = {{"text", absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})},
               {"event", webhook_message.event},
               {"delivery", webhook_message.id},
               {"finding",
                {{"id", finding.id()},
                 {"backend", finding.backend()},
                 {"backend_version", finding.backend_version()},
                 {"verdict", Name(static_cast<Verdict>(finding.verdict()))},
                 {"ops", std::vector(finding.ops().begin(), finding.ops().end())},
                 {"title", finding.title()},
                 {"severity", finding.severity()},
                 {"severity_reason", finding.severity_reason()},
                 {"group", finding.group()}}}};
  // Other workflows have such addresses too, and read the fields above.
  if (RE2::PartialMatch(path, *kTeams)) {
    body["type"] = "message";
    body["attachments"] = Json::array({AdaptiveCard(text)});
  }
  return body;
}

}  // namespace

std::string WebhookBody(std::string_view path, const WebhookMessage& webhook_message) {
  return Body(path, webhook_message).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace opdiff::dashboard
