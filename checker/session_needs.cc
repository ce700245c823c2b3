#include "checker/session_needs.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "checker/races.h"
#include "checker/run_judge.h"

namespace opdiff {
namespace {

// A failure that shows in this many further sessions is taken to show in all.
constexpr int kConfirmations = 2;

constexpr RepeatLimit kRateLimit = {64, absl::Seconds(1)};

// A flaky failure needs threads if one thread passes this many times the runs that it takes to
// fail.
constexpr int kControlMargin = 5;
constexpr absl::Duration kControlTime = absl::Seconds(2);

// For a part of a graph in which no writes collide. A model has hundreds.
constexpr RepeatLimit kPartLimit = {16, absl::Milliseconds(50)};

// Cases whose inputs a session has run before.
using History = std::vector<const Case*>;

std::string FeedName(const Case& c) {
  std::string_view name = c.name;
  if (absl::ConsumePrefix(&name, "test_data_set_")) return absl::StrCat("data set ", name);
  return name.empty() ? "an earlier case" : absl::StrCat("'", name, "'");
}

class NeedsSearch {
 public:
  NeedsSearch(const Oracle& oracle, Backend& backend, const CaseRuns& runs,
              const std::vector<Opinion>& opinions, size_t own, const RunOptions& options)
      : oracle_(oracle),
        backend_(backend),
        runs_(runs),
        case_(runs.runs[0].subject()),
        judge_(oracle, opinions, own),
        options_(options) {}

  // The first run that fails, if any does.
  const std::optional<Opinion>& FindFailure() {
    std::vector<Outcome> outcomes;
    for (const FeedRun& run : runs_.runs) outcomes.push_back(run.outcome);
    const std::vector<Judgement> judgements = judge_.Judge(outcomes);
    const auto failed = std::ranges::find_if(judgements, IsFailure, &Judgement::verdict);
    const bool found = failed != judgements.end();
    const FeedRun& run = found ? runs_.runs[failed - judgements.begin()] : runs_.runs.back();
    settings_ = FitSession(run.plan->settings, case_.inputs, backend_.info().sessions);
    for (const FeedRun& one : runs_.runs) {
      if (one.plan == run.plan) judge_.Count({&one.outcome, 1}, count_);
    }
    if (found) {
      history_.assign(run.plan->feeds.begin(),
                      run.plan->feeds.begin() + static_cast<int64_t>(run.position));
    } else if (runs_.largest && settings_.threads > 1) {
      RepeatLimit limit = RaceSearchLimit(oracle_);
      limit.in_one_session = !runs_.exact;
      judge_.Search(backend_, InSession(settings_, {}), limit, options_, count_);
      if (!runs_.exact && backend_.info().sessions.feeds) history_ = {&case_};
      searched_ = true;
    }
    return count_.failure;
  }

  SessionNeeds Explain() {
    if (runs_.exact) {
      const bool flaky = searched_ || MayRace();
      return {settings_, "", flaky, count_.runs, count_.failed, HasOtherFeeds(settings_)};
    }
    if ((settings_ == Session() && history_.empty()) || Fails({}, {})) return {};
    Session on_one_thread = settings_;
    on_one_thread.threads = 1;
    bool flaky = searched_ || (MayRace() && !Fails(on_one_thread, history_));
    // A hang is not worth its wait again.
    for (int i = 0; i < kConfirmations && !flaky && verdict() != Verdict::kTimeout; ++i) {
      flaky = !Fails(settings_, history_, &count_);
    }
    if (flaky) return ExplainFlaky();
    DropWhatIsNotNeeded();
    const Session session = InSession(settings_, history_).session;
    return {.session = session, .condition = Condition(), .other_feeds = HasOtherFeeds(session)};
  }

 private:
  Verdict verdict() const { return count_.failure->judgement.verdict; }

  // A race that has shown in every run so far is still one.
  bool MayRace() const { return settings_.threads > 1 && HasCollidingWrites(oracle_.plain()); }

  bool HasOtherFeeds(const Session& session) const {
    return std::ranges::any_of(session.earlier_feeds,
                               [&](const Feed& feed) { return feed != case_.inputs; });
  }

  Case InSession(const Session& settings, History history) const {
    history.push_back(&case_);
    Case c = SessionPlan{settings, history}.Join(history.size());
    c.session = FitSession(std::move(c.session), c.inputs);
    return c;
  }

  bool Fails(const Session& settings, const History& history, RunCount* count = nullptr) {
    const std::vector<Outcome> outcomes = backend_.Run({InSession(settings, history)}, options_);
    if (count != nullptr) judge_.Count(outcomes, *count);
    return judge_.Judge(outcomes)[0].verdict == verdict();
  }

  void DropWhatIsNotNeeded() {
    if (!history_.empty()) {
      std::vector<History> shorter = {{}, {&case_}, {history_.front()}, {history_.back()}};
      for (auto tried = shorter.begin(); tried != shorter.end() && *tried != history_; ++tried) {
        if (std::find(shorter.begin(), tried, *tried) != tried || !Fails(settings_, *tried))
          continue;
        history_ = *tried;
        break;
      }
    }
    const auto drop = [&](auto member) {
      Session simpler = settings_;
      simpler.*member = Session().*member;
      if (simpler != settings_ && Fails(simpler, history_)) settings_ = std::move(simpler);
    };
    drop(&Session::threads);
    drop(&Session::reuse_memory);
    // Feeds of different shapes keep the model's own symbols.
    if (InSession({}, history_).session.symbols.empty()) drop(&Session::symbols);
  }

  // One passing run says little here, so only the threads are tried without.
  SessionNeeds ExplainFlaky() {
    const bool fatal = verdict() == Verdict::kCrash || verdict() == Verdict::kTimeout;
    history_.erase(std::ranges::unique(history_).begin(), history_.end());
    const Case c = InSession(settings_, history_);
    if (!fatal && count_.runs < kRateLimit.runs) {
      // Judged together, since each call may cost an estimate.
      std::vector<Outcome> all;
      RunRepeatedly(backend_, c, kRateLimit, options_, [&](absl::Span<const Outcome> outcomes) {
        all.insert(all.end(), outcomes.begin(), outcomes.end());
        return false;
      });
      judge_.Count(all, count_);
    }
    SessionNeeds needs{c.session, "", true, count_.runs, count_.failed, HasOtherFeeds(c.session)};
    if (settings_.threads == 1) return needs;
    Case control = c;
    control.session.threads = 1;
    RunCount on_one;
    judge_.Search(backend_, control, {kControlMargin * count_.runs / count_.failed, kControlTime},
                  options_, on_one);
    if (on_one.failed == 0)
      needs.condition = absl::StrCat("only with ", c.session.threads, " threads");
    return needs;
  }

  std::string Condition() const {
    Session named = settings_;
    if (!InSession({}, history_).session.symbols.empty()) named.symbols.clear();
    std::vector<std::string> parts;
    if (named != Session()) parts.push_back("with " + ToString(named));
    const size_t count = history_.size();
    if (HasOtherFeeds(InSession({}, history_).session)) {
      parts.push_back(count == 1 ? "after " + FeedName(*history_[0])
                                 : absl::StrCat("after ", count, " runs, from ",
                                                FeedName(*history_.front()), " to ",
                                                FeedName(*history_.back())));
    } else if (count > 0) {
      parts.push_back(count == 1 ? "on a second run"
                                 : absl::StrCat("on run ", count + 1, " of a session"));
    }
    return parts.empty() ? "" : "only " + absl::StrJoin(parts, ", ");
  }

  const Oracle& oracle_;
  Backend& backend_;
  const CaseRuns& runs_;
  const Case& case_;
  RunJudge judge_;
  const RunOptions& options_;
  // The session of the failure.
  Session settings_;
  History history_;
  RunCount count_;
  // Whether it took the search for a race to find the failure.
  bool searched_ = false;
};

class BackendWithNeeds : public Backend {
 public:
  BackendWithNeeds(Backend& backend, SessionNeeds needs)
      : backend_(backend), needs_(std::move(needs)) {}

  const BackendInfo& info() const override { return backend_.info(); }

  std::vector<Outcome> Run(absl::Span<const Case> parts, const RunOptions& options) override {
    std::vector<Outcome> outcomes;
    for (Case part : parts) {
      part.session = needs_.ForPart(part);
      outcomes.push_back(needs_.flaky ? OddRun(std::move(part), options)
                                      : std::move(backend_.Run({part}, options)[0]));
    }
    return outcomes;
  }

 private:
  Outcome OddRun(Case part, const RunOptions& options) {
    const bool collides = HasCollidingWrites(part);
    if (collides && part.inputs.size() > 1) {
      // Thousands of runs are affordable only if the large operands are sent once.
      std::ranges::stable_sort(part.inputs, {},
                               [](const NamedTensor& x) { return x.tensor.size(); });
      part.constants.insert(part.constants.end(), part.inputs.begin() + 1, part.inputs.end());
      part.inputs.resize(1);
      part.session = needs_.ForPart(part);
    }
    Case plain = part;
    plain.session = {};
    Outcome result = std::move(backend_.Run({plain}, options)[0]);
    const auto differs = [&](const Outcome& one) {
      return one.kind != result.kind || one.outputs != result.outputs;
    };
    RunRepeatedly(backend_, part, collides ? kLongRaceSearch : kPartLimit, options,
                  [&](absl::Span<const Outcome> outcomes) {
                    const auto odd = std::ranges::find_if(outcomes, differs);
                    if (odd != outcomes.end()) result = *odd;
                    return odd != outcomes.end();
                  });
    return result;
  }

  Backend& backend_;
  const SessionNeeds needs_;
};

}  // namespace

std::string SessionNeeds::Remark() const {
  std::string text = condition.empty() ? "" : "; " + condition;
  if (failed_runs < runs)
    absl::StrAppend(&text, "; flaky, in ", failed_runs, " of ", runs, " runs");
  return text;
}

Session SessionNeeds::ForPart(const Case& part) const {
  return FitSession({session.symbols, std::vector(session.earlier_feeds.size(), part.inputs),
                     session.threads, session.reuse_memory},
                    part.inputs);
}

SessionNeeds JudgeRuns(const Oracle& oracle, Backend& backend, const CaseRuns& runs,
                       std::vector<Opinion>& opinions, size_t own, const RunOptions& options) {
  if (backend.info().sessions == SessionAbilities()) return {};
  NeedsSearch search(oracle, backend, runs, opinions, own, options);
  const std::optional<Opinion>& failure = search.FindFailure();
  if (!failure) return {};
  opinions[own] = *failure;
  return search.Explain();
}

std::unique_ptr<Backend> WithNeeds(Backend& backend, SessionNeeds needs) {
  return std::make_unique<BackendWithNeeds>(backend, std::move(needs));
}

}  // namespace opdiff
