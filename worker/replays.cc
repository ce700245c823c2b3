#include "worker/replays.h"

#include <algorithm>

#include "backends/names.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings/replay.h"

namespace opdiff {
namespace {

constexpr int kResultsInReport = 100;

// Fixed ones come first, since they alone can regress, and hangs last, since they are slow.
int Urgency(const v1::StoredFinding& stored) {
  if (stored.finding().status() == "fixed") return 0;
  return stored.finding().verdict() == v1::VERDICT_TIMEOUT ? 2 : 1;
}

bool IsFlaky(const v1::StoredFinding& stored) {
  return std::ranges::any_of(stored.examples(), [](const v1::StoredFinding::Example& example) {
    return example.failed_runs() < example.runs();
  });
}

}  // namespace

absl::StatusOr<std::vector<v1::StoredFinding>> FetchFindings(
    RetryingClient& client, const std::vector<std::string>& families) {
  v1::DumpFindingsRequest request;
  request.set_recipes(true);
  for (const std::string& family : families) request.add_families(ToUtf8(family));
  std::vector<v1::StoredFinding> findings;
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const auto page, client.Call(&v1::Triage::Stub::DumpFindings, request));
    if (page.findings().empty()) return findings;
    findings.insert(findings.end(), page.findings().begin(), page.findings().end());
    request.set_after(findings.back().finding().id());
  }
}

absl::StatusOr<Replayed> ReplayFindings(RetryingClient& client, int64_t campaign, BackendPool& pool,
                                        const std::vector<std::string>& backends,
                                        const std::function<bool()>& cancelled, bool with_flaky) {
  std::vector<std::string> families;
  for (const std::string& name : backends) families.emplace_back(FamilyOf(name));
  ABSL_ASSIGN_OR_RETURN(std::vector<v1::StoredFinding> findings, FetchFindings(client, families));
  if (!with_flaky) std::erase_if(findings, IsFlaky);
  std::ranges::stable_sort(findings, {}, Urgency);
  Replayer replayer(pool, cancelled);
  Replayed replayed;
  v1::ReportRequest report;
  report.set_campaign_id(campaign);
  for (const v1::StoredFinding& stored : findings) {
    std::vector<std::string> own = backends;
    std::erase_if(own, [&](const std::string& name) { return !Owns(stored, name); });
    size_t passes = 0;
    for (const std::string& name : own) {
      if (cancelled()) break;
      const v1::VersionResult& result = *report.add_replays() = replayer.Replay(stored, name);
      passes += result.verdict() == v1::VERDICT_PASS ? 1 : 0;
    }
    if (passes < own.size()) replayed.open.push_back(stored.finding());
    if (!own.empty()) ++(cancelled() ? replayed.left : replayed.findings);
    if (report.replays_size() < kResultsInReport) continue;
    ABSL_RETURN_IF_ERROR(client.Report(report).status());
    report.clear_replays();
  }
  if (!report.replays().empty()) ABSL_RETURN_IF_ERROR(client.Report(report).status());
  return replayed;
}

}  // namespace opdiff
