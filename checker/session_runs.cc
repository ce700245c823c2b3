#include "checker/session_runs.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"

namespace opdiff {
namespace {

// A session that has timed out gets this multiple of the timeout, to show that it is only long.
constexpr double kLongSessionPatience = 3;

// A round of repeats stays far below a backend's timeout, and within gRPC's default message size.
constexpr int64_t kFirstRound = 4;
constexpr int64_t kRoundGrowth = 8;
constexpr int64_t kLongestRound = 128;
constexpr int64_t kRoundBytes = 3 << 20;
constexpr absl::Duration kRoundTime = absl::Milliseconds(400);

bool EndsSession(const Outcome& outcome) {
  return outcome.kind == Outcome::Kind::kCrash || outcome.kind == Outcome::Kind::kTimeout;
}

// A backend may look closer at an `unsupported` last feed than at those before it.
bool AnswersEachFeed(const SessionPlan& plan, const Outcome& last) {
  if (plan.feeds.size() == 1) return true;
  return last.earlier.size() + 1 == plan.settings.earlier_feeds.size() + plan.feeds.size() &&
         (last.kind == Outcome::Kind::kUnsupported ||
          std::ranges::count(last.earlier, Outcome::Kind::kUnsupported, &Outcome::kind) == 0);
}

class PlanRunner {
 public:
  using Plan = std::shared_ptr<const SessionPlan>;

  PlanRunner(Backend& backend, const RunOptions& options) : backend_(backend), options_(options) {}

  void Run(std::vector<SessionPlan> plans) {
    if (plans.empty()) return;
    std::vector<Case> cases;
    for (const SessionPlan& plan : plans) cases.push_back(plan.Join(plan.feeds.size()));
    std::vector<Outcome> outcomes = backend_.Run(cases, options_);
    for (size_t i = 0; i < plans.size(); ++i) {
      const Plan plan = std::make_shared<const SessionPlan>(std::move(plans[i]));
      if (AnswersEachFeed(*plan, outcomes[i])) {
        Keep(plan, std::move(outcomes[i]));
      } else {
        RunApart(plan, std::move(outcomes[i]));
      }
    }
  }

  std::vector<FeedRun> Take() && { return std::move(runs_); }

 private:
  void Keep(const Plan& plan, Outcome last) {
    std::vector<Outcome> all = std::exchange(last.earlier, {});
    all.push_back(std::move(last));
    const size_t first = all.size() - plan->feeds.size();
    for (size_t k = 0; k < plan->feeds.size(); ++k) {
      runs_.push_back({plan, k, std::move(all[first + k])});
    }
  }

  void RunApart(const Plan& plan, Outcome last) {
    std::vector<SessionPlan> alone;
    absl::flat_hash_set<const Case*> seen;
    for (const Case* feed : plan->feeds) {
      if (seen.insert(feed).second) alone.push_back({plan->settings, {feed}});
    }
    const size_t first = runs_.size();
    Run(std::move(alone));
    if (!EndsSession(last)) return runs_.push_back({plan, plan->feeds.size() - 1, std::move(last)});
    absl::flat_hash_set<const Case*> fatal;
    for (size_t i = first; i < runs_.size(); ++i) {
      if (EndsSession(runs_[i].outcome)) fatal.insert(&runs_[i].subject());
    }
    if (fatal.empty()) return FindFatalFeed(plan, std::move(last));
    SessionPlan rest = *plan;
    std::erase_if(rest.feeds, [&](const Case* feed) { return fatal.contains(feed); });
    if (rest.feeds.size() > 1) Run({std::move(rest)});
  }

  // Bisects the length of a session whose feeds are each harmless alone.
  void FindFatalFeed(const Plan& plan, Outcome ending) {
    const size_t count = plan->feeds.size();
    size_t fatal = count;
    for (size_t harmless = 1; fatal - harmless > 1;) {
      const size_t middle = (harmless + fatal) / 2;
      if (Outcome outcome = RunFirst(*plan, middle, 1); EndsSession(outcome)) {
        fatal = middle;
        ending = std::move(outcome);
      } else {
        harmless = middle;
      }
    }
    if (ending.kind == Outcome::Kind::kTimeout &&
        !EndsSession(RunFirst(*plan, fatal, kLongSessionPatience))) {
      const double length = static_cast<double>(count) / static_cast<double>(fatal);
      ending = RunFirst(*plan, count, kLongSessionPatience * length);
      if (AnswersEachFeed(*plan, ending)) return Keep(plan, std::move(ending));
      fatal = count;
    }
    runs_.push_back({plan, fatal - 1, std::move(ending)});
  }

  Outcome RunFirst(const SessionPlan& plan, size_t count, double patience) {
    RunOptions options = options_;
    options.patience *= patience;
    return std::move(backend_.Run({plan.Join(count)}, options)[0]);
  }

  Backend& backend_;
  const RunOptions& options_;
  std::vector<FeedRun> runs_;
};

std::vector<Outcome> RunRound(Backend& backend, const Case& c, int64_t count, bool in_one_session,
                              const RunOptions& options) {
  if (!in_one_session) return backend.Run(std::vector<Case>(count, c), options);
  std::vector<Outcome> outcomes;
  for (FeedRun& run : RunPlans(backend, {{c.session, std::vector(count, &c)}}, options)) {
    outcomes.push_back(std::move(run.outcome));
  }
  return outcomes;
}

}  // namespace

Case SessionPlan::Join(size_t count) const {
  Case c = *feeds[count - 1];
  c.session = settings;
  for (size_t k = 0; k + 1 < count; ++k) c.session.earlier_feeds.push_back(feeds[k]->inputs);
  return c;
}

std::vector<FeedRun> RunPlans(Backend& backend, std::vector<SessionPlan> plans,
                              const RunOptions& options) {
  PlanRunner runner(backend, options);
  runner.Run(std::move(plans));
  return std::move(runner).Take();
}

void RunRepeatedly(Backend& backend, const Case& c, const RepeatLimit& limit,
                   const RunOptions& options,
                   absl::FunctionRef<bool(absl::Span<const Outcome>)> enough) {
  const bool in_one_session = limit.in_one_session && backend.info().sessions.feeds &&
                              c.session.earlier_feeds.size() + kLongestRound <= kMaxEarlierFeeds;
  int64_t bytes = 1;
  for (const NamedTensor& input : c.inputs) bytes += std::ssize(input.tensor.bytes());
  const absl::Time end = absl::Now() + limit.time;
  int64_t left = limit.runs;
  int64_t round = std::min(left, std::clamp<int64_t>(kRoundBytes / bytes, 1, kFirstRound));
  while (round > 0 && !(options.cancelled && options.cancelled())) {
    const absl::Time start = absl::Now();
    const std::vector<Outcome> outcomes = RunRound(backend, c, round, in_one_session, options);
    const absl::Duration each = (absl::Now() - start) / round + absl::Nanoseconds(1);
    if (enough(outcomes) || outcomes.back().kind != Outcome::Kind::kOutputs) return;
    int64_t answer = 1;
    for (const Tensor& output : outcomes.back().outputs) answer += std::ssize(output.bytes());
    const int64_t fitting = std::min({round * kRoundGrowth, kLongestRound, kRoundTime / each,
                                      kRoundBytes / std::max(bytes, answer)});
    left -= round;
    round = std::min({std::max<int64_t>(fitting, 1), left, (end - absl::Now()) / each});
  }
}

}  // namespace opdiff
