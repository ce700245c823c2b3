#include "worker/slice_run.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fuzzers/harness/slice_files.h"
#include "worker/replays.h"
#include "worker/seeding.h"

namespace opdiff {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(20);
constexpr absl::Duration kRenewEvery = absl::Seconds(2);
// A harness gives up on a backend that comes back as a new version. The next slice takes it up.
constexpr absl::Duration kSliceWithBackendDown = absl::Minutes(1);
constexpr size_t kMaxErrorBytes = 500;

void SetError(std::string_view error, v1::BackendState& state) {
  state.set_error(ToUtf8(error.substr(0, kMaxErrorBytes)));
}

v1::RenewLeaseRequest::Merge MergeOf(std::string_view ids) {
  v1::RenewLeaseRequest::Merge merge;
  for (const std::string_view word : absl::StrSplit(ids, ' ')) {
    if (int64_t id = 0; absl::SimpleAtoi(word, &id)) merge.add_redundant(id);
  }
  return merge;
}

}  // namespace

SliceRun::SliceRun(Worker& worker, RetryingClient& client, const v1::LeaseRequest& lease,
                   v1::Slice slice, int job)
    : worker_(worker),
      client_(client),
      name_(lease.worker()),
      slice_(std::move(slice)),
      job_(job),
      next_renewal_(start_ + kRenewEvery) {
  renewal_.set_campaign_id(slice_.campaign_id());
  renewal_.set_slice(slice_.number());
  for (const v1::BackendState& backend : lease.backends()) {
    if (std::ranges::count(slice_.backends(), backend.name()) > 0)
      *renewal_.add_backends() = backend;
  }
}

absl::Status SliceRun::Run() {
  if (!worker_.options().one_off) {
    worker_.Say("slice", absl::StrCat(name_, " has slice ", slice_.number(), " of campaign ",
                                      slice_.campaign_id(), ", on ",
                                      absl::StrJoin(slice_.backends(), ", ")));
  }
  ABSL_ASSIGN_OR_RETURN(folder_, GuardedFolder::Make());
  journal_.emplace(folder_->path() / scratch::kJournal);
  ABSL_RETURN_IF_ERROR(corpus_.emplace(folder_->path()).Download(client_, slice_.campaign_id()));
  worker_.Add({.slices = 1});
  absl::Status status = Fuzz();
  FollowHarness();
  for (v1::BackendState& backend : *renewal_.mutable_backends()) {
    if (!status.ok()) SetError(status.message(), backend);
  }
  status.Update(RenewForTheLastTime());
  return status;
}

absl::Status SliceRun::Fuzz() {
  // A backend may have been rebuilt under the same version, and only a replay can tell.
  const bool due =
      !worker_.options().one_off &&
      worker_.TakeRecheck(absl::StrJoin(slice_.backends(), ","), absl::Seconds(slice_.seconds()));
  if (due || !slice_.recheck().empty()) ABSL_RETURN_IF_ERROR(Recheck());
  std::vector<std::string> seeds = worker_.options().seeds;
  if (!worker_.options().one_off && corpus_->empty()) {
    v1::CampaignSettings settings = slice_.settings();
    ABSL_ASSIGN_OR_RETURN(seeds, WriteSeeds({}, folder_->path(), settings));
  }
  if (worker_.Stopped() || told_to_stop_) return absl::OkStatus();
  HarnessProcess harness(HarnessCommand(), folder_->path(), absl::StrJoin(seeds, ","),
                         slice_.seed());
  return Supervise(harness);
}

absl::Status SliceRun::Recheck() {
  BackendPool pool(Specs(), worker_.backend_options());
  // The others too, since a finding is fixed only if none of its backends still has it.
  const std::vector<std::string> names(slice_.backends().begin(), slice_.backends().end());
  const bool new_version = !slice_.recheck().empty();
  const auto cancelled = [&] {
    Renew().IgnoreError();
    return worker_.Stopped() || (!new_version && told_to_stop_);
  };
  ABSL_ASSIGN_OR_RETURN(const Replayed replayed,
                        ReplayFindings(client_, slice_.campaign_id(), pool, names, cancelled,
                                       /*with_flaky=*/new_version));
  if (!new_version) return absl::OkStatus();
  renewal_.set_rechecked(replayed.left == 0);
  if (replayed.findings > 0) {
    worker_.Say("recheck",
                absl::StrCat("rechecked ", replayed.findings, " findings for a new version of ",
                             absl::StrJoin(slice_.recheck(), ", ")));
  }
  return absl::OkStatus();
}

std::vector<std::string> SliceRun::Specs() const {
  std::vector<std::string> specs = worker_.common().backends;
  std::erase_if(specs, [&](const std::string& spec) {
    return std::ranges::count(slice_.backends(), ToUtf8(BackendName(spec))) == 0;
  });
  return specs;
}

std::vector<std::string> SliceRun::HarnessCommand() const {
  const WorkerOptions& options = worker_.options();
  const int shares = job_ >= 0 ? options.jobs : slice_.recheck().empty() ? 0 : 1;
  const absl::Duration time = options.one_off ? options.time : absl::Seconds(slice_.seconds());
  return {SiblingProgram(options.sanitize ? "opdiff-fuzz-sanitized" : "opdiff-fuzz"),
          absl::StrCat("--server=", worker_.connection().address()),
          absl::StrCat("--ca=", worker_.common().ca),
          absl::StrCat("--campaign=", slice_.campaign_id()),
          absl::StrCat("--worker=", name_),
          absl::StrCat("--patient=", options.one_off ? "false" : "true"),
          absl::StrCat("--backends=", absl::StrJoin(Specs(), ",")),
          absl::StrCat("--cases=", (options.cases + options.jobs - 1) / options.jobs),
          absl::StrCat("--timeout=", worker_.backend_options().timeout),
          absl::StrCat("--replay_share=", std::max(job_, 0)),
          absl::StrCat("--replay_shares=", shares),
          absl::StrCat("--replay_time=", time / 3)};
}

absl::Status SliceRun::Supervise(HarnessProcess& harness) {
  ABSL_RETURN_IF_ERROR(harness.Start());
  const absl::Time start = absl::Now();
  const WorkerOptions& options = worker_.options();
  while (harness.running()) {
    absl::SleepFor(kPoll);
    const absl::Duration elapsed = absl::Now() - start;
    const bool over = elapsed >= absl::Seconds(slice_.seconds()) ||
                      (!options.one_off && elapsed >= kSliceWithBackendDown && AnyBackendDown());
    // A last short slice would go on loading the corpus.
    const bool worth_another = options.time - worker_.elapsed() > elapsed / 10;
    if (worker_.Stopped()) {
      harness.Stop();
    } else if (options.cases == 0 && (told_to_stop_ || (over && worth_another))) {
      harness.WindDown();
    }
    ABSL_ASSIGN_OR_RETURN(const std::optional<v1::Failure> death, harness.Poll());
    if (death) {
      v1::ReportRequest report;
      report.set_campaign_id(slice_.campaign_id());
      *report.add_failures() = *death;
      ABSL_RETURN_IF_ERROR(client_.Report(std::move(report)).status());
    }
    FollowHarness();
    ABSL_RETURN_IF_ERROR(Renew());
  }
  return absl::OkStatus();
}

void SliceRun::FollowHarness() {
  for (const std::string& whole : journal_->NewLines()) {
    std::string_view line = whole;
    if (int64_t cases = 0; absl::ConsumePrefix(&line, scratch::kCasesLine)) {
      if (absl::SimpleAtoi(line, &cases)) worker_.Add({.cases = cases});
    } else if (absl::ConsumePrefix(&line, scratch::kLargeLine)) {
      if (absl::SimpleAtoi(line, &cases)) worker_.Add({.large_cases = cases});
    } else if (absl::ConsumePrefix(&line, scratch::kUnshrunkLine)) {
      if (absl::SimpleAtoi(line, &cases)) worker_.Add({.unshrunk = cases});
    } else if (absl::ConsumePrefix(&line, scratch::kRedundantLine)) {
      if (slice_.merge()) *renewal_.mutable_merged() = MergeOf(line);
    } else if (TimeSpent time; absl::ConsumePrefix(&line, scratch::kTimeLine)) {
      if (time.Parse(line)) worker_.Add({.time = time});
    } else if (absl::ConsumePrefix(&line, scratch::kFiledLine)) {
      const std::string id(line);
      worker_.Add({.findings = {id}});
      if (!worker_.options().one_off) worker_.Say(id, "filed a failure under finding " + id);
    } else if (BackendAvailability span; span.Parse(line)) {
      worker_.availability().Add(span);
      for (v1::BackendState& backend : *renewal_.mutable_backends()) {
        if (backend.name() == span.backend) SetError(span.down ? span.reason : "", backend);
      }
    }
  }
}

bool SliceRun::AnyBackendDown() const {
  return std::ranges::any_of(renewal_.backends(),
                             [](const v1::BackendState& one) { return !one.error().empty(); });
}

absl::Status SliceRun::Renew() {
  if (absl::Now() < next_renewal_ || worker_.Stopped()) return absl::OkStatus();
  const absl::Status status = Send(/*last=*/false).status();
  next_renewal_ = absl::Now() + kRenewEvery;
  return client_.Passing(status) ? absl::OkStatus() : status;
}

absl::Status SliceRun::RenewForTheLastTime() {
  for (bool more = true; more;) {
    ABSL_ASSIGN_OR_RETURN(more, Send(/*last=*/true));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> SliceRun::Send(bool last) {
  corpus_->Gather(renewal_);
  constexpr auto kMethod = &v1::Campaigns::Stub::RenewLease;
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        last ? client_.Call(kMethod, renewal_) : client_.Try(kMethod, renewal_));
  corpus_->Delivered(renewal_);
  renewal_.clear_merged();
  renewal_.clear_rechecked();
  told_to_stop_ = response.stop();
  return !renewal_.inputs().empty();
}

}  // namespace opdiff
