// `opdiff fuzz`: creates a campaign, runs it with a worker in this process, and reports findings.
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "absl/strings/str_join.h"
#include "cli/against.h"
#include "cli/baseline.h"
#include "cli/campaign_settings.h"
#include "cli/output/job_reports.h"
#include "corpus/file.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/findings/severity.h"
#include "worker/guarded_folder.h"
#include "worker/replays.h"
#include "worker/seeding.h"
#include "worker/worker.h"

namespace opdiff::cli {
namespace {

absl::Status WriteErrorReports(const FuzzFlags& flags, std::string_view error) {
  absl::Status status;
  if (!flags.junit.empty()) status.Update(WriteFile(flags.junit, JUnitError(error)));
  if (!flags.summary.empty()) status.Update(WriteFile(flags.summary, MarkdownError(error)));
  return status;
}

// A run of `opdiff fuzz`: a campaign of its own, and the one worker of that campaign.
class Job {
 public:
  Job(const ServerConnection& connection, const CommonFlags& common, const WorkerOptions& options,
      const FuzzFlags& flags)
      : worker_(connection, common, options), client_(worker_.MakeRetryingClient()) {
    const bool implied = !flags.against.empty() || flags.fail_on_limits;
    summary_.fail_on = flags.fail_on.empty() && implied ? "new" : flags.fail_on;
    summary_.fail_on_limits = flags.fail_on_limits;
    // A backend that no harness ever reports on is missed too.
    for (const std::string& spec : common.backends) {
      worker_.availability().Add({.backend = BackendName(spec)});
    }
  }

  absl::Status Accept(const std::vector<Accepted>& baseline) {
    summary_.accepted.emplace();
    for (const Accepted& entry : baseline) {
      v1::ReportRequest report;
      report.set_campaign_id(worker_.options().campaign);
      *report.add_accepted() = entry.stored;
      ABSL_ASSIGN_OR_RETURN(const auto response, client_.Report(std::move(report)));
      summary_.accepted->insert(response.accepted_ids().begin(), response.accepted_ids().end());
    }
    return absl::OkStatus();
  }

  // For at most a third of the time, so that some is left for the corpus and for new cases.
  absl::Status ReplayStoredFindings() {
    const auto cancelled = [this] {
      return worker_.Stopped() || worker_.elapsed() > worker_.options().time / 3;
    };
    BackendOptions options = worker_.backend_options();
    options.cancelled = cancelled;
    BackendPool pool(worker_.common().backends, options);
    std::vector<std::string> names = pool.specs();
    std::ranges::transform(names, names.begin(), BackendName);
    ABSL_ASSIGN_OR_RETURN(
        const Replayed replayed,
        ReplayFindings(client_, worker_.options().campaign, pool, names, cancelled));
    open_ = replayed.open;
    if (replayed.findings > 0)
      std::cerr << "Replayed " << replayed.findings << " stored findings\n";
    if (replayed.left > 0) {
      summary_.caveats.push_back(
          absl::StrCat("there was no time to replay ", replayed.left, " stored findings"));
    }
    return absl::OkStatus();
  }

  absl::Status Fuzz() {
    const bool terminal = isatty(STDERR_FILENO) != 0;
    const absl::Duration interval = absl::Seconds(terminal ? 0.5 : 5);
    absl::Duration next_line = interval;
    RetryingClient hasty(worker_.connection().channel(), {});
    const absl::Status status = worker_.Run([&] {
      if (worker_.elapsed() < next_line) return;
      next_line = worker_.elapsed() + interval;
      if (Fetch(hasty).ok()) std::cerr << summary_.Progress() + (terminal ? "\x1b[K\r" : "\n");
    });
    if (terminal) std::cerr << "\x1b[K";
    return status;
  }

  // `against` is null without --against.
  absl::StatusOr<int> Summarize(const FuzzFlags& flags, Against* against) {
    ABSL_RETURN_IF_ERROR(Fetch(client_));
    AddUnacknowledged();
    if (against != nullptr) ABSL_RETURN_IF_ERROR(Excuse(*against));
    std::ranges::move(worker_.availability().Caveats(), std::back_inserter(summary_.caveats));
    summary_.incomplete = worker_.availability().AnyAbsent();
    if (const int64_t unshrunk = worker_.totals().unshrunk; unshrunk > 0) {
      summary_.caveats.push_back(absl::StrCat("there was no time to shrink ", unshrunk,
                                              " failing cases; they are kept in the corpus"));
      // One of them may be the finding that would fail the job.
      summary_.incomplete |= !summary_.fail_on.empty();
    }
    std::cerr << summary_.Progress() << "\n" << summary_.TimeLine() << "\n";
    if (worker_.common().json) {
      Json line = summary_.ToJson();
      line["backends"] = worker_.availability().ToJson();
      PrintJson(line);
    } else {
      summary_.Print();
      std::cout.flush();
    }
    for (const std::string& caveat : summary_.caveats)
      std::cerr << "opdiff: " << Printable(caveat) << "\n";
    for (const v1::Finding& finding : summary_.findings) {
      if (!summary_.FailsTheJob(finding)) continue;
      std::cerr << "opdiff: fails on " << finding.id() << ": " << Printable(finding.title())
                << "\n";
    }
    if (!flags.junit.empty()) ABSL_RETURN_IF_ERROR(WriteFile(flags.junit, JUnitReport(summary_)));
    if (!flags.summary.empty())
      ABSL_RETURN_IF_ERROR(WriteFile(flags.summary, MarkdownSummary(summary_)));
    return summary_.ExitStatus();
  }

 private:
  // A red job stays red even if it had no time to meet its finding again.
  void AddUnacknowledged() {
    for (const v1::Finding& finding : open_) {
      if (!summary_.IsKeptApart(finding) && !summary_.IsAcknowledged(finding) &&
          summary_.FailsTheJob(finding) &&
          std::ranges::count(summary_.findings, finding.id(), &v1::Finding::id) == 0) {
        summary_.findings.push_back(finding);
      }
    }
    std::ranges::stable_sort(summary_.findings, std::greater(), [](const v1::Finding& finding) {
      return ParseSeverity(finding.severity()).value_or(Severity::kLow);
    });
  }

  absl::Status Excuse(Against& against) {
    std::set<std::string> ids;
    std::set<std::string> families;
    for (const v1::Finding& finding : summary_.findings) {
      if (!summary_.FailsTheJob(finding)) continue;
      ids.insert(finding.id());
      families.insert(finding.backend_family());
    }
    if (ids.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const std::vector<v1::StoredFinding> all,
                          FetchFindings(client_, {families.begin(), families.end()}));
    for (const v1::StoredFinding& stored : all) {
      if (!ids.contains(stored.finding().id())) continue;
      ABSL_ASSIGN_OR_RETURN(const bool caused, against.IsCausedByChange(stored));
      if (!caused) summary_.excused.insert(stored.finding().id());
    }
    std::cerr << ids.size() - summary_.excused.size() << " of " << ids.size()
              << " findings are caused by the change\n";
    return absl::OkStatus();
  }

  absl::Status Fetch(RetryingClient& client) {
    v1::GetCampaignRequest request;
    request.set_id(worker_.options().campaign);
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.Call(&v1::Campaigns::Stub::GetCampaign, request));
    v1::ListFindingsRequest hit;
    hit.set_campaign_id(request.id());
    ABSL_ASSIGN_OR_RETURN(const auto list, client.Call(&v1::Triage::Stub::ListFindings, hit));
    summary_.campaign = response.campaign();
    summary_.elapsed = worker_.elapsed();
    summary_.counts = worker_.availability().Counts();
    summary_.large_cases = worker_.totals().large_cases;
    summary_.time = worker_.totals().time;
    summary_.SetFindings({list.findings().begin(), list.findings().end()});
    return absl::OkStatus();
  }

  Worker worker_;
  RetryingClient client_;
  FuzzSummary summary_;
  // The stored findings that the replay did not see pass.
  std::vector<v1::Finding> open_;
};

absl::StatusOr<int> RunJob(const CommonFlags& common, const FuzzFlags& flags) {
  std::vector<Accepted> baseline;
  if (!flags.baseline.empty()) {
    ABSL_ASSIGN_OR_RETURN(baseline, ReadBaseline(flags.baseline));
  }
  CommonFlags local = common;
  local.backends = FuzzedBackends(common, flags.sanitize);
  std::unique_ptr<Against> against;
  if (!flags.against.empty()) {
    against = std::make_unique<Against>(flags.against, local.backends,
                                        BackendOptions{.timeout = CaseTimeout(common)});
    ABSL_RETURN_IF_ERROR(against->Start());
  }
  const CampaignFlags& campaign = flags.campaign;
  v1::CreateCampaignRequest create;
  v1::CampaignSettings& settings = *create.mutable_settings() =
      SettingsFor(campaign, local.backends);
  settings.set_reserved(true);
  ABSL_ASSIGN_OR_RETURN(const auto folder, GuardedFolder::Make());
  WorkerOptions options{.jobs = flags.jobs,
                        .sanitize = flags.sanitize,
                        .time = campaign.time.value_or(campaign.cases > 0 ? absl::InfiniteDuration()
                                                                          : absl::Seconds(30)),
                        .one_off = true,
                        .cases = campaign.cases};
  ABSL_ASSIGN_OR_RETURN(options.seeds, WriteSeeds(campaign.corpus, folder->path(), settings));

  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection,
                        ServerConnection::ForWorker(common, folder->path()));
  ABSL_ASSIGN_OR_RETURN(const auto created,
                        connection.Call(&v1::Campaigns::Stub::CreateCampaign, create));
  options.campaign = created.id();
  std::cerr << "Fuzzing " << Printable(absl::StrJoin(settings.backends(), ", ")) << " with --seed "
            << settings.seed() << ", from " << options.seeds.size() << " corpus cases\n";
  PrintSignatures(settings);

  Job run(connection, local, options, flags);
  if (!flags.baseline.empty()) ABSL_RETURN_IF_ERROR(run.Accept(baseline));
  ABSL_RETURN_IF_ERROR(run.ReplayStoredFindings());
  ABSL_RETURN_IF_ERROR(run.Fuzz());
  return run.Summarize(flags, against.get());
}

}  // namespace

absl::StatusOr<int> Fuzz(const CommonFlags& common, const FuzzFlags& flags) {
  // A path that cannot be written is better known now, and a job that is killed leaves these.
  ABSL_RETURN_IF_ERROR(WriteErrorReports(flags, "the job did not reach its end"));
  absl::StatusOr<int> status = RunJob(common, flags);
  if (!status.ok()) WriteErrorReports(flags, status.status().message()).IgnoreError();
  return status;
}

}  // namespace opdiff::cli
