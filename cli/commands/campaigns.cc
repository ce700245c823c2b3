// `opdiff campaigns`: creates, lists and shows campaigns, and changes their state.
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backends/client/private_folder.h"
#include "cli/campaign_settings.h"
#include "cli/output/fuzz_summary.h"
#include "corpus/file.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "worker/seeding.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

using Stub = v1::Campaigns::Stub;
using Strings = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> List(const Strings& strings) { return {strings.begin(), strings.end()}; }

std::string JoinedOr(const Strings& strings, const std::string& otherwise) {
  return strings.empty() ? otherwise : absl::StrJoin(strings, ",");
}

Json ToJson(const v1::Campaign& campaign) {
  Json workers = Json::array();
  for (const v1::Worker& worker : campaign.workers()) {
    Json backends = Json::array();
    for (const v1::BackendState& backend : worker.backends()) {
      backends.push_back({{"backend", backend.name()},
                          {"version", backend.version()},
                          {"error", backend.error()}});
    }
    workers.push_back({{"name", worker.name()},
                       {"state", worker.state()},
                       {"last_contact", worker.last_contact()},
                       {"slices", worker.slices()},
                       {"cases", worker.cases()},
                       {"backends", backends}});
  }
  const v1::CampaignSettings& settings = campaign.settings();
  return {{"id", campaign.id()},
          {"name", settings.name()},
          {"state", campaign.state()},
          {"reason", campaign.reason()},
          {"team", campaign.team()},
          {"started", campaign.started()},
          {"seconds", campaign.seconds()},
          {"backends", List(settings.backends())},
          {"ops", List(settings.ops())},
          {"max_nodes", settings.max_nodes()},
          {"seed", settings.seed()},
          {"cases", campaign.counters().cases()},
          {"decisive_share", DecisiveShare(campaign.counters())},
          {"coverage", campaign.counters().coverage()},
          {"findings", campaign.findings()},
          {"corpus_entries", campaign.corpus_entries()},
          {"workers", workers}};
}

void Print(const std::vector<v1::Campaign>& campaigns, bool json) {
  std::vector<std::vector<std::string>> rows = {
      {"ID", "STATE", "STARTED", "WORKERS", "CASES", "FINDINGS", "BACKENDS", "OPERATORS", "NAME"}};
  for (const v1::Campaign& campaign : campaigns) {
    if (json) PrintJson(ToJson(campaign));
    rows.push_back(
        {absl::StrCat(campaign.id()), campaign.state(), When(campaign.started()),
         absl::StrCat(std::ranges::count(campaign.workers(), "working", &v1::Worker::state)),
         absl::StrCat(campaign.counters().cases()), absl::StrCat(campaign.findings()),
         JoinedOr(campaign.settings().backends(), "any"),
         JoinedOr(campaign.settings().ops(), "all"), campaign.settings().name()});
  }
  if (json) return;
  if (campaigns.empty()) std::cout << "No campaigns. `opdiff campaigns create` starts one.\n";
  if (!campaigns.empty()) PrintTable(rows);
  for (const v1::Campaign& campaign : campaigns) {
    if (campaign.reason().empty() || (campaign.state() == "finished" && campaigns.size() > 1))
      continue;
    std::cout << "Campaign " << campaign.id() << ": " << Printable(campaign.reason()) << ".\n";
  }
}

void PrintWorkers(const v1::Campaign& campaign) {
  std::vector<std::vector<std::string>> rows = {
      {"WORKER", "STATE", "LAST CONTACT", "SLICES", "CASES", "BACKENDS"}};
  const auto describe = [](std::string* out, const v1::BackendState& backend) {
    absl::StrAppend(out, backend.name(), backend.version().empty() ? "" : " ", backend.version());
    if (!backend.error().empty()) absl::StrAppend(out, " (down: ", backend.error(), ")");
  };
  for (const v1::Worker& worker : campaign.workers()) {
    rows.push_back({worker.name(), worker.state(), When(worker.last_contact()),
                    absl::StrCat(worker.slices()), absl::StrCat(worker.cases()),
                    absl::StrJoin(worker.backends(), ", ", describe)});
  }
  if (rows.size() > 1) PrintTable(rows);
}

absl::StatusOr<v1::Campaign> Get(const ServerConnection& connection, int64_t id) {
  v1::GetCampaignRequest request;
  request.set_id(id);
  ABSL_ASSIGN_OR_RETURN(const auto response, connection.Call(&Stub::GetCampaign, request));
  return response.campaign();
}

}  // namespace

absl::StatusOr<int> CreateCampaign(const CommonFlags& common, const CampaignFlags& flags) {
  v1::CreateCampaignRequest request;
  v1::CampaignSettings& settings = *request.mutable_settings() = SettingsFor(flags, {});
  for (const std::string& name : common.backends) settings.add_backends(ToUtf8(name));
  settings.set_max_cases(flags.cases);
  if (flags.time) settings.set_max_seconds(WholeSeconds(*flags.time));
  if (!flags.corpus.empty()) {
    ABSL_ASSIGN_OR_RETURN(const PrivateFolder folder, PrivateFolder::Make());
    ABSL_ASSIGN_OR_RETURN(const auto seeds, WriteSeeds(flags.corpus, folder.path(), settings));
    for (const std::string& path : seeds) {
      ABSL_ASSIGN_OR_RETURN(*request.add_seeds(), ReadFile(path));
    }
    PrintSignatures(settings);
  }
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::Open(common));
  ABSL_ASSIGN_OR_RETURN(const auto created, connection.Call(&Stub::CreateCampaign, request));
  ABSL_ASSIGN_OR_RETURN(const v1::Campaign campaign, Get(connection, created.id()));
  Print({campaign}, common.json);
  std::cerr << "It runs on each `opdiff work` of this server that has one of its backends.\n";
  return 0;
}

absl::StatusOr<int> ListCampaigns(const CommonFlags& common, int finished) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  v1::ListCampaignsRequest request;
  request.set_finished(finished);
  ABSL_ASSIGN_OR_RETURN(const auto response, connection.Call(&Stub::ListCampaigns, request));
  Print({response.campaigns().begin(), response.campaigns().end()}, common.json);
  return 0;
}

absl::StatusOr<int> ShowCampaign(const CommonFlags& common, int64_t id) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  ABSL_ASSIGN_OR_RETURN(const v1::Campaign campaign, Get(connection, id));
  Print({campaign}, common.json);
  if (common.json) return 0;
  std::cout << absl::StrFormat("\nSeed %d, %.1f%% decisive, coverage %d, %d corpus entries\n\n",
                               campaign.settings().seed(), 100 * DecisiveShare(campaign.counters()),
                               campaign.counters().coverage(), campaign.corpus_entries());
  PrintWorkers(campaign);
  return 0;
}

absl::StatusOr<int> SetCampaignState(const CommonFlags& common, int64_t id,
                                     const std::string& state) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  v1::UpdateCampaignRequest request;
  request.set_id(id);
  request.set_state(state);
  ABSL_ASSIGN_OR_RETURN(const auto response, connection.Call(&Stub::UpdateCampaign, request));
  Print({response.campaign()}, common.json);
  return 0;
}

}  // namespace opdiff::cli
