#include "backends/client/process.h"

#include <algorithm>
#include <atomic>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "backends/client/child.h"
#include "backends/client/external.h"
#include "core/cores.h"

namespace opdiff {
namespace {

// How long after its socket closes a dying process may take to end.
constexpr absl::Duration kDyingTime = absl::Seconds(5);

// How long the channel may take to notice that its socket has closed.
constexpr absl::Duration kHangUpTime = absl::Milliseconds(100);

struct Worker {
  std::unique_ptr<Child> child;
  Connection connection;
  v1::DescribeResponse description;
};

// Empty until a worker is needed, and after one is lost.
using Slot = std::unique_ptr<Worker>;

struct Launcher {
  std::string name;
  std::vector<std::string> command;
  BackendOptions options;
  // Has no path unless the program reads weight files.
  PrivateFolder weights;

  absl::StatusOr<Slot> Start(const std::function<bool()>& cancelled = {}) const {
    const auto failure = [&](const absl::Status& status) {
      if (absl::IsCancelled(status)) return status;
      return absl::UnavailableError(
          absl::StrCat("backend ", name, " did not start: ", status.message()));
    };
    absl::StatusOr<std::unique_ptr<Child>> child =
        Child::Start(command, options, cancelled, weights.path());
    if (!child.ok()) return failure(child.status());
    Connection connection((*child)->address());
    absl::StatusOr<v1::DescribeResponse> description =
        connection.Describe(options.startup_timeout, cancelled);
    if (!description.ok()) return failure(At("Describe", description.status()));
    return std::make_unique<Worker>(*std::move(child), std::move(connection),
                                    *std::move(description));
  }
};

// The outcomes of a call, or else what became of it.
struct Attempt {
  std::vector<Outcome> outcomes;
  std::optional<Outcome> failure;
};

class ProcessBackend : public ExternalBackend {
 public:
  ProcessBackend(Description description, Launcher launcher, Slot first, Optimization optimization)
      : ExternalBackend(std::move(description), launcher.options.timeout, launcher.weights.path()),
        launcher_(std::move(launcher)),
        optimization_(optimization),
        idle_(UsableCores()) {
    idle_.back() = std::move(first);
  }

  absl::StatusOr<v1::RunResponse> Send(Models models) override {
    Slot slot = Borrow();
    const absl::Cleanup give_back = [&] { GiveBack(std::move(slot)); };
    if (slot == nullptr) ABSL_RETURN_IF_ERROR(Restart(slot, {}));
    slot->child->ClearLog();
    absl::StatusOr<v1::RunResponse> response =
        slot->connection.Send(models, {.optimization = optimization_}, launcher_.options.timeout);
    if (response.ok()) return response;
    const std::optional<std::string> ending = Inspect(slot, response.status());
    return ending ? absl::AbortedError(*ending) : response.status();
  }

 private:
  // After a failed batch the models run one by one. A call costs a hundredth of a restart, so that
  // is cheaper than bisection, and it asks nothing of the worker.
  absl::Status RunBatch(Models models, const RunOptions& requested,
                        std::vector<Outcome>& outcomes) override {
    RunOptions options = requested;
    if (options.optimization == Optimization::kDefault) options.optimization = optimization_;
    Slot slot = Borrow();
    const absl::Cleanup give_back = [&] { GiveBack(std::move(slot)); };
    const absl::Cleanup count_time = [this, start = absl::Now(), starts = starts_.load()] {
      if (starts_ > starts) AddRestartTime(absl::Now() - start);
    };
    std::optional<std::string> death;
    const auto try_briefly = [&](Models some) {
      // The speed of other cases says nothing about a large one.
      const absl::Duration wait = options.patience > 1
                                      ? launcher_.options.timeout * options.patience
                                      : timeouts().Patience(some.size());
      Attempt attempt = Try(slot, some, options, wait);
      if (attempt.failure && attempt.failure->kind == Outcome::Kind::kCrash) {
        death = attempt.failure->detail;
      }
      return attempt;
    };
    if (models.size() > 1) {
      if (slot == nullptr) ABSL_RETURN_IF_ERROR(Restart(slot, options));
      Attempt together = try_briefly(models);
      outcomes = std::move(together.outcomes);
      if (!together.failure) return absl::OkStatus();
    }
    for (const v1::ModelCase& model : models) {
      ABSL_RETURN_IF_ERROR(CheckWanted(options.cancelled));
      Attempt alone;
      if (slot != nullptr) alone = try_briefly({&model, 1});
      if (slot == nullptr) {
        ABSL_ASSIGN_OR_RETURN(alone, TryAfresh(slot, model, options));
      }
      outcomes.push_back(alone.failure ? *std::move(alone.failure) : std::move(alone.outcomes[0]));
      CountIfHang(outcomes.back(), options);
    }
    if (death && std::ranges::none_of(outcomes, EndsProcess)) {
      std::cerr << absl::StrCat("opdiff: restarted backend ", info().name,
                                ", and no case alone repeats why: ", *death, "\n");
    }
    return absl::OkStatus();
  }

  // Only what a case does to a fresh process is its own doing. Fails if the backend is lost.
  absl::StatusOr<Attempt> TryAfresh(Slot& slot, const v1::ModelCase& model,
                                    const RunOptions& options) {
    const absl::Duration timeout = launcher_.options.timeout;
    ABSL_RETURN_IF_ERROR(Restart(slot, options));
    Attempt attempt = Try(slot, {&model, 1}, options, timeout * options.patience);
    if (slot != nullptr || !attempt.failure) return attempt;
    ABSL_RETURN_IF_ERROR(CheckWanted(options.cancelled));
    if (!EndsProcess(*attempt.failure)) return absl::UnavailableError(attempt.failure->detail);
    if (attempt.failure->kind == Outcome::Kind::kCrash || options.patience < 1) return attempt;

    // A backend that is late with everything does not hang on this case.
    ABSL_RETURN_IF_ERROR(Restart(slot, options));
    const absl::Status answer = slot->connection.Send(control(), options, timeout).status();
    if (answer.ok()) return attempt;
    slot.reset();
    return absl::IsDeadlineExceeded(answer) ? TooSlow(timeout) : answer;
  }

  absl::Status Restart(Slot& slot, const RunOptions& options) {
    ABSL_RETURN_IF_ERROR(CheckWanted(options.cancelled));
    ++starts_;
    ABSL_ASSIGN_OR_RETURN(Slot started, launcher_.Start(options.cancelled));
    ABSL_RETURN_IF_ERROR(CheckUnchanged(started->description));
    slot = std::move(started);
    return absl::OkStatus();
  }

  Attempt Try(Slot& slot, Models models, const RunOptions& options, absl::Duration timeout) {
    slot->child->ClearLog();
    const absl::Time start = absl::Now();
    absl::StatusOr<std::vector<Outcome>> outcomes = slot->connection.Run(models, options, timeout);
    if (outcomes.ok()) {
      if (options.patience <= 1) timeouts().Learn(models.size(), absl::Now() - start);
      return {.outcomes = *std::move(outcomes)};
    }
    if (const std::optional<std::string> ending = Inspect(slot, outcomes.status())) {
      return {.failure = Outcome{.kind = Outcome::Kind::kCrash, .detail = *ending}};
    }
    const bool late = absl::IsDeadlineExceeded(outcomes.status());
    return {.failure = late ? TimedOut(timeout) : NotAnswered(outcomes.status())};
  }

  // After a failed call: how the worker died, if it has. Empties the slot if it is of no more use.
  static std::optional<std::string> Inspect(Slot& slot, const absl::Status& failure) {
    // A worker that is alive and well may return this status too.
    const bool unavailable = absl::IsUnavailable(failure);
    std::optional<std::string> ending =
        slot->child->Ending(unavailable ? kHangUpTime : absl::ZeroDuration());
    const bool cut_off = unavailable && !slot->connection.connected();
    if (cut_off) ending = slot->child->Ending(kDyingTime);
    const bool busy = absl::IsDeadlineExceeded(failure) || absl::IsCancelled(failure);
    if (ending || cut_off || busy) slot.reset();
    return ending;
  }

  Slot Borrow() {
    const auto any_idle = [this] { return !idle_.empty(); };
    const absl::MutexLock lock(mutex_, absl::Condition(&any_idle));
    Slot slot = std::move(idle_.back());
    idle_.pop_back();
    return slot;
  }

  void GiveBack(Slot slot) {
    const absl::MutexLock lock(mutex_);
    const auto place = slot == nullptr ? idle_.begin() : idle_.end();
    idle_.insert(place, std::move(slot));
  }

  const Launcher launcher_;
  const Optimization optimization_;
  std::atomic<int64_t> starts_ = 0;
  absl::Mutex mutex_;
  // Running workers come last, and are borrowed first.
  std::vector<Slot> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeProcessBackend(const std::string& name,
                                                            const std::vector<std::string>& command,
                                                            const BackendOptions& options,
                                                            Optimization optimization,
                                                            bool reads_weight_files) {
  Launcher launcher{name, command, options};
  if (reads_weight_files) {
    ABSL_ASSIGN_OR_RETURN(launcher.weights, PrivateFolder::MakeForLargeFiles());
  }
  ABSL_ASSIGN_OR_RETURN(Slot first, launcher.Start(options.cancelled));
  ABSL_ASSIGN_OR_RETURN(Description description, Description::Read(name, first->description));
  return std::make_unique<ProcessBackend>(std::move(description), std::move(launcher),
                                          std::move(first), optimization);
}

}  // namespace opdiff
