#include "dashboards/metrics.h"

#include <map>

#include "checker/verdict.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"
#include "wire/rpc.h"

namespace opdiff::dashboard {
namespace {

using prometheus::Labels;

// So that the last cases of a campaign are scraped too.
constexpr int kFinishedCampaigns = 10;

// Made anew from the database for each scrape, so a restart resets no counter.
class Scrape {
 public:
  void Gauge(const std::string& name, const std::string& help, const Labels& labels, int64_t add) {
    prometheus::BuildGauge()
        .Name("opdiff_" + name)
        .Help(help)
        .Register(registry_)
        .Add(labels)
        .Increment(static_cast<double>(add));
  }

  void Counter(const std::string& name, const std::string& help, const Labels& labels,
               int64_t add) {
    prometheus::BuildCounter()
        .Name("opdiff_" + name)
        .Help(help)
        .Register(registry_)
        .Add(labels)
        .Increment(static_cast<double>(add));
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(registry_.Collect()); }

 private:
  prometheus::Registry registry_;
};

Labels With(Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  return labels;
}

void AddWorkers(const v1::Campaign& campaign, const Labels& labels, Scrape& scrape) {
  for (const char* state : {"working", "lost"}) {
    scrape.Gauge("workers", "Workers, by whether their lease holds or has expired",
                 With(labels, {{"state", state}}),
                 std::ranges::count(campaign.workers(), state, &v1::Worker::state));
  }
  for (const v1::Worker& worker : campaign.workers()) {
    if (worker.state() != "working") continue;
    for (const v1::BackendState& backend : worker.backends()) {
      for (const bool up : {true, false}) {
        scrape.Gauge("backend_workers", "Working workers, by whether the backend answers them",
                     With(labels, {{"backend", backend.name()}, {"state", up ? "up" : "down"}}),
                     up == backend.error().empty() ? 1 : 0);
      }
    }
  }
}

void AddCampaign(const v1::Campaign& campaign, Scrape& scrape) {
  const Labels labels = {{"campaign", absl::StrCat(campaign.id())},
                         {"name", campaign.settings().name()}};
  const v1::Counters& counters = campaign.counters();
  scrape.Gauge("campaign_running", "1 unless it is paused or finished", labels,
               campaign.state() == "running" ? 1 : 0);
  scrape.Counter("cases_total", "Cases judged", labels, counters.cases());
  scrape.Counter("output_elements_total", "Output elements judged", labels,
                 counters.output_elements());
  scrape.Counter("decisive_elements_total", "Those that would be refused if 10% off", labels,
                 counters.decisive_elements());
  scrape.Gauge("coverage", "Edges and kinds of case reached", labels, counters.coverage());
  scrape.Gauge("corpus_entries", "Inputs in its corpus", labels, campaign.corpus_entries());
  scrape.Gauge("campaign_findings",
               "Findings that it has hit, less declared limits and disputed ones", labels,
               campaign.findings());
  AddWorkers(campaign, labels, scrape);
}

}  // namespace

absl::StatusOr<Content> Metrics(const std::shared_ptr<grpc::Channel>& channel) {
  v1::ListCampaignsRequest request;
  request.set_finished(kFinishedCampaigns);
  ABSL_ASSIGN_OR_RETURN(const auto list,
                        Rpc(channel, &v1::Campaigns::Stub::ListCampaigns, request));
  ABSL_ASSIGN_OR_RETURN(const auto findings,
                        Rpc(channel, &v1::Triage::Stub::CountFindings, v1::CountFindingsRequest()));
  Scrape scrape;
  scrape.Gauge("campaigns_running", "Campaigns that are neither paused nor finished", {},
               std::ranges::count(list.campaigns(), "running", &v1::Campaign::state));
  for (const v1::Campaign& campaign : list.campaigns()) AddCampaign(campaign, scrape);
  for (const v1::CountFindingsResponse::Count& count : findings.counts()) {
    scrape.Gauge("findings", "Stored findings",
                 {{"backend", count.backend_family()},
                  {"verdict", std::string(Name(static_cast<Verdict>(count.verdict())))},
                  {"status", count.status()}},
                 count.findings());
  }
  for (const auto& [family, time] : findings.last_new()) {
    scrape.Gauge("last_new_finding_timestamp_seconds", "When a finding was last new or regressed",
                 {{"backend", family}}, time);
  }
  return Content{"text/plain; version=0.0.4; charset=utf-8", scrape.Text()};
}

}  // namespace opdiff::dashboard
