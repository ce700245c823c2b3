#include "worker/worker.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <iostream>

#include "backends/highway/backend.h"
#include "service/findings/one_line.h"
#include "worker/slice_run.h"

namespace opdiff {
namespace {

// Generated cases take about a millisecond, and each hang costs this much of the budget.
constexpr absl::Duration kCaseTimeout = absl::Seconds(2);

constexpr absl::Duration kTick = absl::Milliseconds(20);
constexpr absl::Duration kIdlePause = absl::Seconds(2);
constexpr absl::Duration kPauseAfterFailure = absl::Seconds(5);
// After a stop. The harness waits as long for its own reports.
constexpr absl::Duration kDeliveryGrace = absl::Seconds(10);

std::string DefaultName() {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  return absl::StrCat(host, "-", getpid());
}

}  // namespace

absl::Duration CaseTimeout(const CommonFlags& common) {
  return common.timeout.value_or(kCaseTimeout);
}

std::vector<std::string> FuzzedBackends(const CommonFlags& common, bool sanitize) {
  if (!common.backends.empty()) return common.backends;
  return sanitize ? HighwayTargetNames() : DefaultBackends();
}

Worker::Worker(const ServerConnection& connection, const CommonFlags& common, WorkerOptions options)
    : connection_(connection),
      common_(common),
      options_(std::move(options)),
      stop_time_(start_ + options_.time) {}

bool Worker::Stopped(absl::Duration ago) const {
  const std::lock_guard lock(mutex_);
  const absl::Time now = absl::Now();
  if (signal_.received() || failed_) stop_time_ = std::min(stop_time_, now);
  return now - ago >= stop_time_;
}

RetryingClient Worker::MakeRetryingClient() {
  const auto notice = [this](const absl::Status& status) {
    Say("server", status.ok() ? "the server is back"
                              : absl::StrCat("waiting for the server: ", status.message()));
  };
  return {connection_.channel(),
          {.give_up = [this] { return Stopped(kDeliveryGrace); },
           .patient = !options_.one_off,
           .notice = notice}};
}

BackendOptions Worker::backend_options() const {
  return {.timeout = CaseTimeout(common_), .cancelled = [this] { return Stopped(); }};
}

void Worker::Say(const std::string& topic, const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(said_[topic], line) != line) std::cerr << "opdiff: " + OnOneLine(line) + "\n";
}

bool Worker::TakeRecheck(const std::string& backends, absl::Duration period) {
  const std::lock_guard lock(mutex_);
  absl::Time& next = next_recheck_[backends];
  if (absl::Now() < next) return false;
  next = absl::Now() + period;
  return true;
}

void Worker::Add(const Totals& more) {
  const std::lock_guard lock(mutex_);
  totals_.slices += more.slices;
  totals_.cases += more.cases;
  totals_.large_cases += more.large_cases;
  totals_.unshrunk += more.unshrunk;
  totals_.time.Add(more.time);
  totals_.findings.insert(more.findings.begin(), more.findings.end());
}

Worker::Totals Worker::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void Worker::Sleep(absl::Duration duration) const {
  for (const absl::Time end = absl::Now() + duration; !Stopped() && absl::Now() < end;) {
    absl::SleepFor(kTick);
  }
}

absl::Status Worker::Run(const std::function<void()>& tick) {
  std::vector<std::future<absl::Status>> jobs;
  for (int job = 0; job < options_.jobs; ++job) {
    jobs.push_back(std::async(std::launch::async, [this, job] {
      absl::Status status;
      try {
        status = RunJob(job);
      } catch (const std::filesystem::filesystem_error& error) {
        status = absl::InternalError(error.what());
      }
      if (!status.ok()) failed_ = true;
      return status;
    }));
  }
  absl::Status status;
  for (std::future<absl::Status>& job : jobs) {
    while (job.wait_for(absl::ToChronoNanoseconds(kTick)) != std::future_status::ready) tick();
    status.Update(job.get());
  }
  return status;
}

// A one-off run has replayed its findings whatever their versions, and so does not ask for those.
absl::StatusOr<std::vector<v1::BackendState>> Worker::DescribeBackends() const {
  BackendPool pool(common_.backends, backend_options());
  std::vector<v1::BackendState> states;
  for (const std::string& spec : common_.backends) {
    v1::BackendState& state = states.emplace_back();
    state.set_name(ToUtf8(BackendName(spec)));
    if (options_.one_off) continue;
    const absl::StatusOr<Backend*> backend = pool.Get(BackendName(spec));
    if (absl::IsInvalidArgument(backend.status())) return backend.status();
    state.set_version(backend.ok() ? ToUtf8((*backend)->info().version) : "");
    state.set_error(ToUtf8(backend.status().message()));
  }
  return states;
}

absl::Status Worker::RunJob(int job) {
  RetryingClient client = MakeRetryingClient();
  v1::LeaseRequest request;
  const std::string name = options_.name.empty() ? DefaultName() : options_.name;
  request.set_worker(ToUtf8(options_.jobs > 1 ? absl::StrCat(name, "/", job + 1) : name));
  request.set_campaign_id(options_.campaign);
  v1::RenewLeaseRequest farewell;
  absl::Status status;
  for (bool first = true; status.ok() && !Stopped();) {
    if (request.backends().empty()) {
      ABSL_ASSIGN_OR_RETURN(const auto backends, DescribeBackends());
      request.mutable_backends()->Assign(backends.begin(), backends.end());
      continue;
    }
    const auto lease = client.Try(&v1::Campaigns::Stub::Lease, request);
    if (!lease.ok() && !client.Passing(lease.status())) return lease.status();
    if (!lease.ok() || !lease->has_slice()) {
      const bool wanted = options_.campaign == 0 && !options_.exit_when_idle;
      if (lease.ok() && lease->finished() && !wanted) break;
      if (lease.ok()) Say("slice", "waiting for a running campaign that wants these backends");
      Sleep(kIdlePause);
      continue;
    }
    farewell.set_campaign_id(lease->slice().campaign_id());
    farewell.set_slice(lease->slice().number());
    const bool replay = std::exchange(first, false) && options_.one_off;
    status = SliceRun(*this, client, request, lease->slice(), replay ? job : -1).Run();
    if (options_.cases > 0) break;
    request.clear_backends();
    if (status.ok() || options_.one_off || Stopped()) continue;
    Say("slice", std::string(std::exchange(status, absl::OkStatus()).message()));
    Sleep(kPauseAfterFailure);
  }
  farewell.set_end(true);
  if (farewell.slice() > 0) client.Try(&v1::Campaigns::Stub::RenewLease, farewell).IgnoreError();
  return status;
}

}  // namespace opdiff
