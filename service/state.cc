#include "service/state.h"

#include "absl/log/check.h"
#include "google/protobuf/json/json.h"

namespace opdiff {
namespace {

// A released script never changes: a new version of the schema is a new script in the list.
constexpr char kVersion1[] = R"sql(
  CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    backend TEXT NOT NULL,
    verdict TEXT NOT NULL,
    ops TEXT NOT NULL,          -- Names between spaces: ' Pad MaxPool '.
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    hits INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    description TEXT NOT NULL   -- The rest of opdiff.v1.Finding.
  ) STRICT;

  CREATE TABLE triggers (
    finding TEXT NOT NULL REFERENCES findings,
    family TEXT NOT NULL,       -- Of the backend.
    verdict INTEGER NOT NULL,   -- opdiff.v1.Verdict.
    json TEXT NOT NULL,         -- opdiff.v1.Trigger.
    UNIQUE (finding, json)
  ) STRICT;
  CREATE INDEX triggers_by_kind ON triggers (family, verdict);

  CREATE TABLE examples (
    finding TEXT NOT NULL REFERENCES findings,
    size INTEGER NOT NULL,
    json TEXT NOT NULL          -- opdiff's case format.
  ) STRICT;
  CREATE INDEX examples_by_size ON examples (finding, size);

  CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY,
    started INTEGER NOT NULL,
    settings TEXT NOT NULL,     -- opdiff.v1.CampaignSettings.
    cases INTEGER NOT NULL DEFAULT 0,
    output_elements INTEGER NOT NULL DEFAULT 0,
    decisive_elements INTEGER NOT NULL DEFAULT 0
  ) STRICT;

  CREATE TABLE campaign_findings (
    campaign INTEGER NOT NULL REFERENCES campaigns,
    finding TEXT NOT NULL REFERENCES findings,
    new INTEGER NOT NULL,
    PRIMARY KEY (campaign, finding)
  ) STRICT;

  CREATE TABLE tallies (
    op TEXT NOT NULL,
    backend TEXT NOT NULL,
    cases INTEGER NOT NULL,
    unsupported INTEGER NOT NULL,
    failing INTEGER NOT NULL,
    PRIMARY KEY (op, backend)
  ) STRICT;
)sql";

}  // namespace

absl::Status State::With(absl::FunctionRef<absl::Status(Database&)> body) {
  const std::lock_guard lock(mutex_);
  if (!database_) {
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) return absl::ErrnoToStatus(error.value(), "state folder " + folder_.string());
    ABSL_ASSIGN_OR_RETURN(database_, Database::Open(folder_ / "opdiff.db", {kVersion1}));
  }
  return database_->Transaction([&] { return body(*database_); });
}

std::string ToColumn(const google::protobuf::Message& message) {
  std::string text;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &text,
                                                       {.preserve_proto_field_names = true}));
  return text;
}

absl::Status FromColumn(const std::string& text, google::protobuf::Message& message) {
  return google::protobuf::json::JsonStringToMessage(text, &message,
                                                     {.ignore_unknown_fields = true});
}

}  // namespace opdiff
