#include "fuzzers/harness/batch_runner.h"

#include <algorithm>
#include <memory>

#include "absl/time/clock.h"

namespace opdiff {
namespace {

// A call to another process costs more than a small case does.
constexpr size_t kBatchSize = 64;

// How long to wait for one run before looking at the others.
constexpr absl::Duration kPoll = absl::Milliseconds(20);

}  // namespace

BatchRunner::BatchRunner(std::vector<CampaignBackend*> backends, absl::Duration patience,
                         Watcher watcher, TimeLedger& ledger)
    : backends_(std::move(backends)),
      patience_(patience),
      watcher_(std::move(watcher)),
      ledger_(ledger) {}

void BatchRunner::Add(Oracle oracle, Origin origin) {
  Trial& trial = waiting_.emplace_back(std::move(oracle), origin);
  trial.opinions.resize(backends_.size());
  for (size_t b = 0; b < backends_.size(); ++b) {
    CampaignBackend& backend = *backends_[b];
    Outcome& outcome = trial.opinions[b].outcome = {.kind = Outcome::Kind::kUnavailable};
    if (!backend.info().in_process) continue;
    const TimeLedger::Scope running(ledger_, Phase::kBackends);
    watcher_(backend.info().name, &trial.oracle.subject());
    outcome = std::move(backend.Run({&trial.oracle.subject(), 1}, {})[0]);
  }
  watcher_("", nullptr);
}

bool BatchRunner::full() const { return waiting_.size() >= kBatchSize; }

int64_t BatchRunner::Withdraw(absl::FunctionRef<bool(const Trial&)> unwanted) {
  return static_cast<int64_t>(std::erase_if(waiting_, unwanted));
}

bool BatchRunner::Busy(size_t backend) const {
  return std::ranges::any_of(running_,
                             [&](const Batch& one) { return one.runs.contains(backend); });
}

void BatchRunner::Launch(const RunOptions& options) {
  if (waiting_.empty()) return;
  const TimeLedger::Scope launching(ledger_, Phase::kBackends);
  launched_ = absl::Now();
  restart_time_at_launch_ = RestartTime();
  Batch& batch = running_.emplace_back(std::exchange(waiting_, {}));
  std::shared_ptr<std::vector<Case>> cases;
  for (size_t b = 0; b < backends_.size(); ++b) {
    CampaignBackend* backend = backends_[b];
    if (backend->info().in_process) {
      for (const Trial& trial : batch.trials) backend->Count({&trial.opinions[b].outcome, 1});
      continue;
    }
    if (Busy(b)) {
      backend->CountSkipped(std::ssize(batch.trials));
      continue;
    }
    if (cases == nullptr) {
      cases = std::make_shared<std::vector<Case>>();
      for (const Trial& trial : batch.trials) cases->push_back(trial.oracle.subject());
    }
    if (backend->Start().value_or(false)) {
      batch.runs[b] = std::async(std::launch::async, [backend, options, cases] {
        return backend->RunIfAvailable(*cases, options);
      });
    } else {
      Record(batch, b, backend->Run(*cases, options));
    }
  }
}

void BatchRunner::Record(Batch& batch, size_t backend, std::vector<Outcome> outcomes) {
  backends_[backend]->Count(outcomes);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    batch.trials[i].opinions[backend].outcome = std::move(outcomes[i]);
  }
}

void BatchRunner::Collect(absl::Duration wait) {
  for (Batch& batch : running_) {
    for (auto run = batch.runs.begin(); run != batch.runs.end();) {
      const auto time = absl::ToChronoNanoseconds(std::exchange(wait, absl::ZeroDuration()));
      const bool ended = run->second.wait_for(time) == std::future_status::ready;
      if (ended) Record(batch, run->first, run->second.get());
      run = ended ? batch.runs.erase(run) : std::next(run);
    }
  }
}

absl::Duration BatchRunner::RestartTime() const {
  absl::Duration time;
  for (const CampaignBackend* backend : backends_) time += backend->restart_time();
  return time;
}

std::vector<Trial> BatchRunner::Wait(bool all) {
  const TimeLedger::Scope waiting(ledger_, Phase::kBackends);
  const absl::Time start = absl::Now();
  // The kernels of this process set no pace: the time is for the backends under test.
  const auto must_wait = [&] {
    bool busy = false;
    bool free = false;
    for (size_t b = 0; b < backends_.size(); ++b) {
      busy |= Busy(b);
      free |= !Busy(b) && !backends_[b]->info().in_process && backends_[b]->backend() != nullptr;
    }
    const bool late =
        running_.empty() || running_.back().runs.empty() || absl::Now() - launched_ > patience_;
    return busy && (all || !free || !late);
  };
  for (Collect(absl::ZeroDuration()); must_wait();) Collect(kPoll);
  const absl::Duration restarts =
      RestartTime() - std::exchange(restart_time_at_launch_, RestartTime());
  ledger_.Move(std::min(restarts, absl::Now() - start), Phase::kRestarts);

  std::vector<Trial> ended;
  std::erase_if(running_, [&](Batch& batch) {
    if (batch.runs.empty()) std::ranges::move(batch.trials, std::back_inserter(ended));
    return batch.runs.empty();
  });
  return ended;
}

}  // namespace opdiff
