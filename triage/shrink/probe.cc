#include "triage/shrink/probe.h"

#include <algorithm>
#include <cmath>

#include "triage/group/error_signature.h"
#include "triage/group/trigger.h"

namespace opdiff {
namespace {

constexpr int kQuickRuns = 3;
constexpr int kFlakyRuns = 20;
// A rare failure is run until it has shown this often, within these limits.
constexpr int kTellingFailures = 4;
constexpr int kMostRuns = 300;
constexpr absl::Duration kMeasureTime = absl::Seconds(10);

// The chance that a flaky case passes all its repeats, and the most repeats that are affordable.
constexpr double kMissChance = 0.01;
constexpr int kMostRepeats = 40;

// The share of the timeout that a variant of a hanging case gets.
constexpr double kHangPatience = 0.05;

}  // namespace

std::vector<Opinion> Ask(Backend& backend, absl::Span<const Oracle> oracles, const Watcher& watcher,
                         const RunOptions& options) {
  std::vector<Opinion> opinions;
  const bool watched = watcher && backend.info().in_process;
  const size_t step = watched ? 1 : oracles.size();
  for (size_t i = 0; i < oracles.size(); i += step) {
    if (watched) watcher(backend.info().name, &oracles[i].subject());
    for (std::vector<Opinion>& one :
         Consult(oracles.subspan(i, step), {&backend}, options, Judges::kBounds)) {
      opinions.push_back(std::move(one[0]));
    }
  }
  if (watched) watcher("", nullptr);
  return opinions;
}

Probe::Probe(Backend& backend, const Case& c, const Judgement& judgement, Watcher watcher,
             std::function<bool()> cancelled)
    : backend_(backend),
      verdict_(judgement.verdict),
      symptom_(judgement.symptom),
      slight_(judgement.slight),
      signature_(ErrorSignature(c, judgement)),
      watcher_(std::move(watcher)),
      cancelled_(std::move(cancelled)) {}

Probe::Answer Probe::Classify(const Oracle& oracle, const Judgement& judgement) const {
  if (judgement.verdict == Verdict::kPass) return Answer::kPasses;
  // A gross error that becomes a slight one has slipped to another defect.
  const bool same_symptom = verdict_ != Verdict::kMismatch ||
                            (judgement.symptom == symptom_ && (slight_ || !judgement.slight));
  const bool same = judgement.verdict == verdict_ && same_symptom &&
                    SignaturesAgree(static_cast<v1::Verdict>(verdict_),
                                    ErrorSignature(oracle.subject(), judgement), signature_);
  return same ? Answer::kFails : Answer::kOther;
}

std::vector<Probe::Answer> Probe::Try(absl::Span<const Oracle> oracles,
                                      const RunOptions& options) const {
  std::vector<Answer> answers = TryWith(oracles, options);
  for (size_t i = 0; i < oracles.size() && pinned_; ++i) {
    const auto fails = [&](const RunOptions& how) {
      return TryWith(oracles.subspan(i, 1), how)[0] == Answer::kFails;
    };
    if (answers[i] == Answer::kFails && (!fails(pinned_->first) || fails(pinned_->second))) {
      answers[i] = Answer::kOther;
    }
  }
  return answers;
}

std::vector<Probe::Answer> Probe::TryWith(absl::Span<const Oracle> oracles,
                                          RunOptions options) const {
  // A variant that hangs where the case did not is of no interest, so none gets the full timeout.
  options.patience = verdict_ == Verdict::kTimeout ? kHangPatience : 4 * kHangPatience;
  std::vector<Answer> answers = TryOften(oracles, options);
  for (size_t i = 0; i < oracles.size() && doubts_; ++i) {
    if (answers[i] == Answer::kFails) answers[i] = TryOften(oracles.subspan(i, 1), options)[0];
  }
  return answers;
}

std::vector<Probe::Answer> Probe::TryOften(absl::Span<const Oracle> oracles,
                                           const RunOptions& options) const {
  std::vector<Answer> answers(oracles.size(), Answer::kOther);
  for (int run = 0; run < repeats_; ++run) {
    const std::vector<Opinion> opinions = Ask(backend_, oracles, watcher_, options);
    for (size_t i = 0; i < oracles.size(); ++i) {
      if (answers[i] != Answer::kFails) answers[i] = Classify(oracles[i], opinions[i].judgement);
    }
    if (std::ranges::count(answers, Answer::kFails) == std::ssize(answers)) break;
  }
  return answers;
}

Outcome Probe::Observe(const Oracle& oracle) const {
  for (int run = 1;; ++run) {
    Opinion opinion = std::move(Ask(backend_, {&oracle, 1}, watcher_)[0]);
    if (run == repeats_ || Classify(oracle, opinion.judgement) == Answer::kFails) {
      return std::move(opinion.outcome);
    }
  }
}

bool Probe::message_tells_cause() const {
  return SignatureTellsCause(static_cast<v1::Verdict>(verdict_), signature_);
}

Probe::Rate Probe::Measure(const Oracle& oracle) {
  Rate rate;
  // The supervisor has already seen a crash or a hang twice.
  const int quick = IsFatal(verdict_) ? 1 : kQuickRuns;
  const absl::Time end = absl::Now() + kMeasureTime;
  const auto enough = [&] {
    if (rate.failed == rate.runs) return rate.runs >= quick;
    if (verdict_ == Verdict::kTimeout) return rate.runs >= kQuickRuns;
    return rate.runs >= kFlakyRuns && (rate.failed >= kTellingFailures || rate.runs >= kMostRuns ||
                                       absl::Now() > end || cancelled_());
  };
  while (!enough()) {
    const Opinion opinion = Ask(backend_, {&oracle, 1}, watcher_)[0];
    if (opinion.outcome.kind == Outcome::Kind::kUnavailable) break;
    ++rate.runs;
    rate.failed += Classify(oracle, opinion.judgement) == Answer::kFails ? 1 : 0;
  }
  // A lost backend has not refuted the run that failed. But its silence may have been the loss,
  // unless it is the end of the campaign that keeps us from asking again.
  const bool ended = cancelled_ && cancelled_();
  if (rate.runs == 0 && (verdict_ != Verdict::kTimeout || ended)) rate = {1, 1};
  const double share = rate.failed / (rate.runs + 1.0);
  const double needed = rate.failed == rate.runs ? 1 : std::log(kMissChance) / std::log1p(-share);
  reliable_ = rate.failed > 0 && needed <= kMostRepeats;
  repeats_ = reliable_ ? static_cast<int>(std::ceil(needed)) : 1;
  return rate;
}

}  // namespace opdiff
