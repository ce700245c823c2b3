#include <unistd.h>

#include <iostream>
#include <list>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backends/highway/backend.h"
#include "cli/attendance_log.h"
#include "cli/connection.h"
#include "cli/findings.h"
#include "cli/harness_process.h"
#include "cli/seeding.h"
#include "cli/stop_signal.h"
#include "core/rng.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "ops/operator.h"

namespace opdiff::cli {
namespace {

namespace fs = std::filesystem;

// Generated cases take about a millisecond, and each hang costs this much of the budget.
constexpr absl::Duration kCaseTimeout = absl::Seconds(2);

// The summary lists the most-hit findings, and counts the rest.
constexpr size_t kListedFindings = 25;

// "Add (3)"
void DescribeSignature(std::string* out, const v1::Signature& signature) {
  absl::StrAppend(out, QualifiedName(signature.domain(), signature.op()), " (",
                  signature.combinations_size(), ")");
}

double DecisiveShare(const v1::Counters& counters) {
  return static_cast<double>(counters.decisive_elements()) /
         static_cast<double>(std::max<int64_t>(counters.output_elements(), 1));
}

// What a campaign has come to so far.
struct Standing {
  v1::Campaign campaign;
  // Most-hit first, without the disputed ones.
  std::vector<v1::Finding> findings;
  // Those of them that it created, or saw regress.
  int fresh = 0;
  int disputed = 0;
};

std::string Progress(const Standing& standing, absl::Duration elapsed) {
  const double seconds = absl::ToDoubleSeconds(elapsed);
  const v1::Counters& counters = standing.campaign.counters();
  return absl::StrFormat("%.0f s, %d cases (%.0f/s), %.1f%% decisive, %d findings (%d new)",
                         seconds, counters.cases(), static_cast<double>(counters.cases()) / seconds,
                         100 * DecisiveShare(counters), standing.findings.size(), standing.fresh);
}

void PrintSummary(const Standing& standing, bool complete) {
  std::vector<v1::Finding> listed = standing.findings;
  listed.resize(std::min(listed.size(), kListedFindings));
  PrintFindings(listed);
  if (listed.empty()) std::cout << (complete ? "No findings.\n" : "No findings in what was run.\n");
  if (listed.size() < standing.findings.size()) {
    std::cout << "… and " << standing.findings.size() - listed.size()
              << " more: `opdiff findings list`\n";
  }
  if (standing.disputed > 0) {
    std::cout << "\n"
              << standing.disputed
              << " disputed, where the specification can be read either way: "
                 "`opdiff findings list --verdict disputed`\n";
  }
  if (!listed.empty()) std::cout << "\n`opdiff findings show ID` explains a finding.\n";
}

bool Fails(const Standing& standing, std::string_view fail_on) {
  if (fail_on == "new") return standing.fresh > 0;
  return fail_on == "any" && absl::c_any_of(standing.findings, [](const v1::Finding& finding) {
           return finding.status() != "not_a_bug";
         });
}

class CampaignRun {
 public:
  CampaignRun(const Connection& connection, int64_t id, fs::path attendance)
      : connection_(connection), id_(id), attendance_(std::move(attendance)) {}

  // Shows progress until every harness has ended.
  absl::Status Supervise(std::list<HarnessProcess>& harnesses, absl::Duration budget) {
    const StopSignal stop;
    const bool terminal = isatty(STDERR_FILENO) != 0;
    const absl::Duration interval = absl::Seconds(terminal ? 0.5 : 5);
    for (HarnessProcess& harness : harnesses) ABSL_RETURN_IF_ERROR(harness.Start());
    absl::Duration next_line = interval;
    while (absl::c_any_of(harnesses, [](const HarnessProcess& one) { return one.running(); })) {
      absl::SleepFor(absl::Milliseconds(20));
      for (HarnessProcess& harness : harnesses) {
        if (stop.received() || elapsed() >= budget) harness.Stop();
        ABSL_ASSIGN_OR_RETURN(const std::optional<v1::Failure> death, harness.Poll());
        if (death) ABSL_RETURN_IF_ERROR(Report(*death));
      }
      attendance_.Follow();
      if (elapsed() < next_line) continue;
      next_line = elapsed() + interval;
      ABSL_ASSIGN_OR_RETURN(const Standing standing, Fetch());
      std::cerr << Progress(standing, elapsed()) << (terminal ? "\x1b[K\r" : "\n");
    }
    if (terminal) std::cerr << "\x1b[K";
    return absl::OkStatus();
  }

  absl::StatusOr<int> Summarize(const CommonFlags& common, const FuzzFlags& flags) const {
    ABSL_ASSIGN_OR_RETURN(const Standing standing, Fetch());
    const v1::Campaign& campaign = standing.campaign;
    Json ids = Json::array();
    for (const v1::Finding& finding : standing.findings) ids.push_back(finding.id());
    std::cerr << Progress(standing, elapsed()) << "\n";
    const std::vector<std::string> caveats = attendance_.Caveats();
    if (common.json) {
      PrintJson({{"cases", campaign.counters().cases()},
                 {"seconds", absl::ToDoubleSeconds(elapsed())},
                 {"decisive_share", DecisiveShare(campaign.counters())},
                 {"findings", ids.size()},
                 {"new_findings", standing.fresh},
                 {"disputed", standing.disputed},
                 {"finding_ids", ids},
                 {"output_elements", campaign.counters().output_elements()},
                 {"seed", campaign.settings().seed()},
                 {"backends", attendance_.ToJson()}});
    } else {
      PrintSummary(standing, caveats.empty());
    }
    for (const std::string& caveat : caveats) std::cerr << "opdiff: " << caveat << "\n";
    if (Fails(standing, flags.fail_on)) return kExitFailure;
    return attendance_.AnyAbsent() ? kExitUsage : 0;
  }

 private:
  absl::Duration elapsed() const { return absl::Now() - start_; }

  absl::StatusOr<Standing> Fetch() const {
    v1::GetCampaignRequest request;
    request.set_id(id_);
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          connection_.Call(&v1::Campaigns::Stub::GetCampaign, request));
    v1::ListFindingsRequest hit;
    hit.set_campaign_id(id_);
    ABSL_ASSIGN_OR_RETURN(const auto list, connection_.Call(&v1::Triage::Stub::ListFindings, hit));
    Standing standing{response.campaign()};
    for (const v1::Finding& finding : list.findings()) {
      if (finding.verdict() == v1::VERDICT_DISPUTED) {
        ++standing.disputed;
        continue;
      }
      standing.findings.push_back(finding);
      if (absl::c_linear_search(standing.campaign.new_finding_ids(), finding.id()))
        ++standing.fresh;
    }
    return standing;
  }

  absl::Status Report(const v1::Failure& failure) const {
    v1::ReportRequest request;
    request.set_campaign_id(id_);
    *request.add_failures() = failure;
    return connection_.Call(&v1::Campaigns::Stub::Report, request).status();
  }

  const Connection& connection_;
  const int64_t id_;
  AttendanceLog attendance_;
  const absl::Time start_ = absl::Now();
};

}  // namespace

absl::StatusOr<int> Fuzz(const CommonFlags& common, const FuzzFlags& flags) {
  std::string folder = fs::temp_directory_path() / "opdiff-fuzz-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, folder);
  const absl::Cleanup remove_folder = [&] { fs::remove_all(folder); };

  const uint64_t seed = flags.seed.value_or(std::random_device()());
  const std::vector<std::string> specs = !common.backends.empty() ? common.backends
                                         : flags.sanitize         ? HighwayTargetNames()
                                                                  : DefaultBackends();
  v1::CreateCampaignRequest create;
  v1::CampaignSettings& settings = *create.mutable_settings();
  for (const std::string& spec : specs) settings.add_backends(ToUtf8(BackendName(spec)));
  settings.mutable_ops()->Assign(flags.ops.begin(), flags.ops.end());
  settings.set_max_nodes(flags.max_nodes);
  settings.set_seed(seed);
  settings.set_invalid(flags.invalid);
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> seeds,
                        WriteSeeds(flags.corpus, folder, settings));

  // The harnesses run the backends, so the server needs none of them.
  CommonFlags client = common;
  client.backends.clear();
  ABSL_ASSIGN_OR_RETURN(const Connection connection,
                        Connection::Open(client, absl::StrCat("unix:", folder, "/server")));
  ABSL_ASSIGN_OR_RETURN(const auto created,
                        connection.Call(&v1::Campaigns::Stub::CreateCampaign, create));
  std::cerr << "Fuzzing " << absl::StrJoin(settings.backends(), ", ") << " with --seed " << seed
            << ", from " << seeds.size() << " corpus cases\n";
  if (!settings.signatures().empty()) {
    std::cerr << (settings.only_signatures() ? "Only these operators, in " : "These operators in ")
              << "the type combinations that their signatures list: "
              << absl::StrJoin(settings.signatures(), ", ", DescribeSignature) << "\n";
  }

  const fs::path attendance = fs::path(folder) / "attendance";
  const std::vector<std::string> command = {
      SiblingProgram(flags.sanitize ? "opdiff-fuzz-sanitized" : "opdiff-fuzz"),
      absl::StrCat("--server=", connection.address()),
      absl::StrCat("--ca=", common.ca),
      absl::StrCat("--campaign=", created.id()),
      absl::StrCat("--backends=", absl::StrJoin(specs, ",")),
      absl::StrCat("--attendance=", attendance.string()),
      absl::StrCat("--cases=", (flags.cases + flags.jobs - 1) / flags.jobs),
      absl::StrCat("--timeout=", common.timeout.value_or(kCaseTimeout))};
  std::list<HarnessProcess> harnesses;
  Rng job_seeds(seed);
  for (int job = 0; job < flags.jobs; ++job) {
    harnesses.emplace_back(command, fs::path(folder) / absl::StrCat("job", job),
                           absl::StrJoin(seeds, ","), job_seeds.Bits());
  }
  CampaignRun run(connection, created.id(), attendance);
  ABSL_RETURN_IF_ERROR(run.Supervise(
      harnesses,
      flags.time.value_or(flags.cases > 0 ? absl::InfiniteDuration() : absl::Seconds(30))));
  return run.Summarize(common, flags);
}

}  // namespace opdiff::cli
