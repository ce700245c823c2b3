#include "backends/process.h"

#include <algorithm>
#include <iostream>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "backends/child.h"
#include "backends/external.h"

namespace opdiff {
namespace {

// How long after its socket closes a dying process may take to end.
constexpr absl::Duration kDyingTime = absl::Seconds(5);

// How long to wait for a call whose lateness blames nothing: its cases only run again, and in the
// end each has the whole timeout in a fresh process. So a hang costs little more than one timeout.
class Patience {
 public:
  explicit Patience(absl::Duration timeout) : timeout_(timeout) {}

  absl::Duration For(size_t cases) const {
    const absl::MutexLock lock(mutex_);
    if (answered_ == 0) return timeout_ / 10;
    return std::clamp(spent_ / answered_ * cases * kMargin, timeout_ / 50, timeout_);
  }

  void Learn(size_t cases, absl::Duration spent) {
    const absl::MutexLock lock(mutex_);
    answered_ += cases;
    spent_ += spent;
  }

 private:
  // Over the mean time of the cases so far.
  static constexpr int kMargin = 20;

  const absl::Duration timeout_;
  mutable absl::Mutex mutex_;
  int64_t answered_ = 0;
  absl::Duration spent_;
};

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

  absl::StatusOr<Slot> Start() const {
    const auto failure = [&](const absl::Status& status) {
      return absl::UnavailableError(
          absl::StrCat("backend ", name, " did not start: ", status.message()));
    };
    absl::StatusOr<std::unique_ptr<Child>> child = Child::Start(command, options);
    if (!child.ok()) return failure(child.status());
    Connection connection((*child)->address());
    absl::StatusOr<v1::DescribeResponse> description = connection.Describe(options.startup_timeout);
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

bool IsFatal(const Outcome& outcome) {
  return outcome.kind == Outcome::Kind::kCrash || outcome.kind == Outcome::Kind::kTimeout;
}

class ProcessBackend : public ExternalBackend {
 public:
  ProcessBackend(Launcher launcher, Slot first, Optimization optimization)
      : ExternalBackend(launcher.name, first->description),
        launcher_(std::move(launcher)),
        optimization_(optimization),
        patience_(launcher_.options.timeout),
        idle_(std::max(std::thread::hardware_concurrency(), 1U)) {
    idle_.back() = std::move(first);
  }

 private:
  std::vector<Outcome> RunBatch(Models models, const RunOptions& requested) override {
    RunOptions options = requested;
    if (options.optimization == Optimization::kDefault) options.optimization = optimization_;
    Slot slot = Borrow();
    std::vector<Outcome> outcomes;
    if (const absl::Status started = Supervise(slot, models, options, outcomes); !started.ok()) {
      outcomes.resize(models.size(), NotAnswered(started));
    }
    GiveBack(std::move(slot));
    return outcomes;
  }

  // Appends an outcome for each model. Stops early only if a worker does not start.
  //
  // After a failed batch the models run one by one. A call costs a hundredth of a restart, so that
  // is cheaper than bisection, and it asks nothing of the worker.
  absl::Status Supervise(Slot& slot, Models models, const RunOptions& options,
                         std::vector<Outcome>& outcomes) {
    std::optional<std::string> death;
    const auto screen = [&](Models some) {
      Attempt attempt = Try(slot, some, options, patience_.For(some.size()));
      if (attempt.failure && attempt.failure->kind == Outcome::Kind::kCrash)
        death = attempt.failure->detail;
      return attempt;
    };
    if (models.size() > 1) {
      if (slot == nullptr) {
        ABSL_ASSIGN_OR_RETURN(slot, launcher_.Start());
      }
      Attempt together = screen(models);
      outcomes = std::move(together.outcomes);
      if (!together.failure) return absl::OkStatus();
    }
    for (const v1::ModelCase& model : models) {
      Attempt alone;
      if (slot != nullptr) alone = screen({&model, 1});
      if (slot == nullptr) {
        // Only what a case does to a fresh process is its own doing.
        ABSL_ASSIGN_OR_RETURN(slot, launcher_.Start());
        alone = Try(slot, {&model, 1}, options, launcher_.options.timeout * options.patience);
      }
      outcomes.push_back(alone.failure ? *std::move(alone.failure) : std::move(alone.outcomes[0]));
    }
    if (death && std::ranges::none_of(outcomes, IsFatal)) {
      std::cerr << absl::StrCat("opdiff: restarted backend ", info().name,
                                ", and no case alone repeats why: ", *death, "\n");
    }
    return absl::OkStatus();
  }

  // Empties the slot if its worker is of no more use.
  Attempt Try(Slot& slot, Models models, const RunOptions& options, absl::Duration timeout) {
    slot->child->ClearLog();
    const absl::Time start = absl::Now();
    absl::StatusOr<std::vector<Outcome>> outcomes = slot->connection.Run(models, options, timeout);
    if (outcomes.ok()) {
      patience_.Learn(models.size(), absl::Now() - start);
      return {.outcomes = *std::move(outcomes)};
    }

    const bool late = absl::IsDeadlineExceeded(outcomes.status());
    const bool cut_off = absl::IsUnavailable(outcomes.status());
    const std::optional<std::string> ending =
        slot->child->Ending(cut_off ? kDyingTime : absl::ZeroDuration());
    if (ending || late || cut_off) slot.reset();
    if (ending) return {.failure = Outcome{.kind = Outcome::Kind::kCrash, .detail = *ending}};
    return {.failure = late ? TimedOut(timeout) : NotAnswered(outcomes.status())};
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
  Patience patience_;
  absl::Mutex mutex_;
  // Running workers come last, and are borrowed first.
  std::vector<Slot> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeProcessBackend(const std::string& name,
                                                            const std::vector<std::string>& command,
                                                            const BackendOptions& options,
                                                            Optimization optimization) {
  Launcher launcher{name, command, options};
  ABSL_ASSIGN_OR_RETURN(Slot first, launcher.Start());
  return std::make_unique<ProcessBackend>(std::move(launcher), std::move(first), optimization);
}

}  // namespace opdiff
