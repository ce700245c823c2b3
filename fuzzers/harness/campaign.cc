#include "fuzzers/harness/campaign.h"

#include <algorithm>
#include <set>

#include "backends/local.h"
#include "fuzzers/generate/sessions.h"
#include "ops/evaluation_quota.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// Shares of the time; for large cases, of the time that shrinking leaves. Shrinking and restarts
// have a head start, so that a short run is not held to them.
constexpr double kLargeShare = 0.25;
constexpr double kLargeShareWithModel = 0.5;
constexpr double kShrinkingShare = 0.4;
constexpr double kRestartShare = 0.15;
constexpr double kHeadStartSeconds = 10;

// Large cases interrupt the overlap of generating and running, so they come in bursts this long.
constexpr double kBurstSeconds = 0.1;
// In the unit of LargeCase::cost: a second, a small case, and a batch of large ones.
constexpr double kCostPerSecond = 1e7;
constexpr double kSmallCaseCost = 4000;
constexpr double kLargeBatchCost = 1 << 18;

// Of the passed small cases, and of the large ones that are cheap enough to run several times.
constexpr double kSessionShare = 0.08;
constexpr double kLargeSessionShare = 0.2;
constexpr int64_t kLargestInSession = 1 << 16;
constexpr double kLargeSettingsShare = 0.7;

// How long a campaign by the clock waits for one backend while others could be running.
constexpr absl::Duration kBatchPatience = absl::Seconds(1);
// Between batches that no backend ran.
constexpr absl::Duration kIdlePause = absl::Milliseconds(50);

// The least chance of a case that only the kernels of this process would run.
constexpr double kKernelsOnlyChance = 0.1;

// Features cost a backend time. Once this many batches have had no new one, few batches ask.
constexpr int64_t kBarrenBatches = 4;
constexpr int kFeaturesKept = 16;
constexpr size_t kMostFeatures = 1 << 20;
constexpr size_t kMostInteresting = 256;

// At the end of a slice, how long shrinking goes on, and how many failures are filed after that.
constexpr absl::Duration kLastShrinkingTime = absl::Seconds(10);
constexpr int kFiledUnshrunk = 3;

bool Answered(const Opinion& opinion) {
  return opinion.outcome.kind != Outcome::Kind::kUnavailable;
}

bool EndedProcess(const Trial& trial) {
  return std::ranges::any_of(trial.opinions, [](const Opinion& one) {
    return one.outcome.kind == Outcome::Kind::kCrash || one.outcome.kind == Outcome::Kind::kTimeout;
  });
}

}  // namespace

Campaign::Campaign(std::vector<CampaignBackend*> backends, CampaignOptions options, Watcher watcher,
                   Triager::File file)
    : backends_(std::move(backends)),
      options_(std::move(options)),
      watcher_(std::move(watcher)),
      file_(std::move(file)),
      rng_(options_.seed),
      runner_(backends_, by_count() ? absl::InfiniteDuration() : kBatchPatience, watcher_, ledger_),
      triager_(
          Reducer({backends_.begin(), backends_.end()}, watcher_, options_.shrinking_cancelled),
          [this](const v1::Failure& failure) {
            ++filed_;
            return file_(failure);
          }),
      records_(backends_.size()) {}

// Beside a backend of another process, the kernels are only a second opinion.
bool Campaign::IsUnderTest(size_t backend) const {
  const auto in_process = [](const CampaignBackend* one) { return one->info().in_process; };
  return !in_process(backends_[backend]) || std::ranges::all_of(backends_, in_process);
}

SessionAbilities Campaign::Abilities() const {
  SessionAbilities any;
  for (size_t b = 0; b < backends_.size(); ++b) {
    if (!IsUnderTest(b)) continue;
    const SessionAbilities& own = backends_[b]->info().sessions;
    any = {any.symbolic_dims || own.symbolic_dims, any.feeds || own.feeds,
           any.threads || own.threads, any.reuse_memory || own.reuse_memory};
  }
  return any;
}

bool Campaign::Wants(const Oracle& oracle) {
  double chance = 0;
  for (size_t b = 0; b < backends_.size(); ++b) {
    const double own = records_[b].Chance(oracle, spare_restarts_);
    chance = std::max(chance, IsUnderTest(b)    ? own
                              : spare_restarts_ ? 0
                                                : own * kKernelsOnlyChance);
  }
  return rng_.Chance(chance) && !triager_.Avoids(oracle);
}

void Campaign::Add(Oracle oracle, Origin origin) {
  // The seeds and the unshrunk failures are all run, however few cases are asked for.
  if (complete() && origin != Origin::kDrawn && origin != Origin::kRetried) return;
  ++cases_;
  runner_.Add(std::move(oracle), origin);
}

bool Campaign::Retry(const v1::Case& message, std::string_view backend) {
  const auto runs_it = [&](const CampaignBackend* one) {
    return one->backend() != nullptr && one->info().name == backend;
  };
  if (options_.invalid || std::ranges::none_of(backends_, runs_it)) return false;
  if (absl::StatusOr<Case> c = FromProto(message); c.ok())
    AddSession({Oracle(*std::move(c))}, Origin::kRetried);
  return true;
}

void Campaign::Launch() {
  const bool fruitful = ++batches_ - last_new_feature_batch_ <= kBarrenBatches;
  runner_.Launch({.cancelled = options_.batch_cancelled,
                  .want_features = !options_.invalid && (fruitful || batches_ % 8 == 0)});
}

void Campaign::Advance(const Generator& generator) {
  std::vector<Trial> ended = runner_.Wait();
  const bool costly = std::ranges::any_of(ended, EndedProcess);
  Judge(std::move(ended));
  Shrink();
  const TimeSpent& spent = ledger_.total();
  spare_restarts_ =
      !by_count() && spent[Phase::kRestarts] > kRestartShare * (spent.Total() + kHeadStartSeconds);
  // The next batch was drawn before the crash or hang was known.
  if (costly && !options_.invalid) {
    cases_ -= runner_.Withdraw(
        [&](const Trial& trial) { return trial.origin == Origin::kDrawn && !Wants(trial.oracle); });
  }
  Launch();
  if (LargeCasesAreDue(kBurstSeconds)) RunLargeCases(generator);
  for (const Oracle& passed : std::exchange(for_sessions_, {})) {
    watcher_(kReferenceBackend, &passed.subject());
    AddSession(DrawSession(passed, Abilities(), rng_), Origin::kSession);
  }
  watcher_("", nullptr);
}

void Campaign::AddSession(std::vector<Oracle> feeds, Origin origin) {
  for (Oracle& feed : feeds) {
    if (feed.has_values() && triager_.Avoids(feed)) return;
    Add(std::move(feed), origin);
  }
}

bool Campaign::LargeCasesAreDue(double margin) {
  const double share =
      options_.large_share.value_or(large_.has_model() ? kLargeShareWithModel : kLargeShare);
  if (large_.empty() || options_.invalid || complete() || options_.batch_cancelled()) return false;
  if (by_count()) {
    const double small = static_cast<double>(cases_) * kSmallCaseCost;
    return large_.spent() + margin * kCostPerSecond < share * (large_.spent() + small);
  }
  const TimeSpent& spent = ledger_.total();
  return spent[Phase::kLarge] + margin < share * (spent.Total() - spent[Phase::kShrinking]);
}

void Campaign::RunLargeCases(const Generator& generator) {
  Judge(runner_.Wait());
  const TimeLedger::Scope large(ledger_, Phase::kLarge);
  while (LargeCasesAreDue(0)) {
    const double end = large_.spent() + kLargeBatchCost;
    while (large_.spent() < end && !runner_.full() && LargeCasesAreDue(0)) {
      if (std::optional<Case> c = large_.Next(generator, rng_)) AddLargeCase(*std::move(c));
    }
    runner_.Launch({.cancelled = options_.batch_cancelled});
    Judge(runner_.Wait());
  }
}

void Campaign::AddLargeCase(Case c) {
  watcher_(kReferenceBackend, &c);
  const Oracle oracle = [&] {
    // No reference may keep the campaign past its end.
    const EvaluationQuota quota(0, options_.batch_cancelled);
    const EvaluationQuota::Interruptible interruptible;
    return Oracle(std::move(c));
  }();
  if (absl::IsCancelled(oracle.status())) return watcher_("", nullptr);
  const bool cheap = oracle.status().ok() &&
                     oracle.values().cost() + LeafElements(oracle.subject()) <= kLargestInSession;
  std::vector<Oracle> feeds;
  if (cheap && rng_.Chance(kLargeSessionShare)) feeds = DrawSession(oracle, Abilities(), rng_);
  if (feeds.empty() && oracle.has_values()) {
    feeds.push_back(oracle.InSession(rng_.Chance(kLargeSettingsShare)
                                         ? DrawSettings(oracle.subject(), Abilities(), rng_)
                                         : Session()));
  }
  watcher_("", nullptr);
  AddSession(std::move(feeds), Origin::kLarge);
}

void Campaign::Judge(std::vector<Trial> trials) {
  const TimeLedger::Scope judging(ledger_, Phase::kJudging);
  bool idle = !trials.empty();
  for (Trial& trial : trials) {
    if (std::ranges::none_of(trial.opinions, Answered)) continue;
    idle = false;
    for (size_t b = 0; b < backends_.size(); ++b) {
      const BackendInfo& info = backends_[b]->info();
      // Without the list of passes, which is long.
      trial.opinions[b].backend = {info.name,       info.family, info.version,
                                   info.in_process, {},          info.precision};
    }
    JudgeAll(trial.oracle, trial.opinions, Judges::kBounds);
    const absl::Span<const Opinion> own = absl::MakeSpan(trial.opinions).first(backends_.size());
    tallies_.Add(trial.oracle, own);
    large_count_ += trial.origin == Origin::kLarge ? 1 : 0;
    for (size_t b = 0; b < own.size(); ++b) {
      const Verdict verdict = own[b].judgement.verdict;
      if (Answered(own[b]) && (verdict == Verdict::kPass || IsNotable(verdict))) {
        backends_[b]->CountJudged();
      }
    }
    QueueFailures(trial);
    if (trial.origin == Origin::kDrawn && trial.oracle.status().ok()) Learn(trial);
  }
  if (idle) absl::SleepFor(kIdlePause);
}

void Campaign::Learn(const Trial& trial) {
  bool passed = false;
  bool failed = false;
  std::vector<uint32_t> fresh;
  for (size_t b = 0; b < backends_.size(); ++b) {
    const Opinion& opinion = trial.opinions[b];
    records_[b].Learn(trial.oracle, opinion.outcome.kind);
    passed |= IsUnderTest(b) && opinion.judgement.verdict == Verdict::kPass;
    failed |= IsNotable(opinion.judgement.verdict);
    for (const uint64_t feature : opinion.outcome.features) {
      const uint64_t mixed =
          (feature ^ std::hash<std::string>()(opinion.backend.family)) * 0x9e3779b97f4a7c15;
      const auto folded = static_cast<uint32_t>(mixed >> 32);
      if (features_.size() < kMostFeatures && features_.insert(folded).second)
        fresh.push_back(folded);
    }
  }
  if (!fresh.empty() && interesting_.size() < kMostInteresting) {
    last_new_feature_batch_ = batches_;
    fresh.resize(std::min<size_t>(fresh.size(), kFeaturesKept));
    interesting_.push_back(ToProto(trial.oracle.subject()));
    interesting_.back().mutable_backend_features()->Assign(fresh.begin(), fresh.end());
  }
  if (!passed || failed || IsLarge(trial.oracle) || trial.oracle.subject().session != Session())
    return;
  large_.Offer(trial.oracle, rng_);
  if (!trial.oracle.subject().inputs.empty() && Abilities() != SessionAbilities() &&
      rng_.Chance(kSessionShare)) {
    for_sessions_.push_back(trial.oracle);
  }
}

void Campaign::QueueFailures(const Trial& trial) {
  if (FlagsReference(trial.opinions)) {
    file_(DescribeOutvoted(trial.oracle.plain(), trial.opinions));
    return;
  }
  // Backends of one family that fail alike have one defect.
  std::map<std::pair<std::string, Verdict>, std::vector<size_t>> failing;
  for (size_t b = 0; b < backends_.size(); ++b) {
    const Opinion& opinion = trial.opinions[b];
    const Verdict verdict = opinion.judgement.verdict;
    if (IsNotable(verdict)) failing[{opinion.backend.family, verdict}].push_back(b);
  }
  for (const auto& [kind, places] : failing) {
    std::vector<std::string> alike;
    for (size_t k = 1; k < places.size(); ++k) alike.push_back(backends_[places[k]]->info().name);
    triager_.Add(trial.oracle, trial.opinions[places[0]].judgement, *backends_[places[0]], alike);
  }
}

void Campaign::Shrink() {
  const auto allowed = [this] {
    const TimeSpent& spent = ledger_.total();
    return spent[Phase::kShrinking] < kShrinkingShare * (spent.Total() + kHeadStartSeconds);
  };
  while (triager_.busy() && (by_count() || allowed()) && !options_.shrinking_cancelled()) {
    ShrinkNext();
  }
}

bool Campaign::ShrinkNext() {
  const TimeLedger::Scope shrinking(ledger_, Phase::kShrinking);
  const int64_t filed = filed_;
  std::vector<int64_t> interruptions;
  for (const CampaignBackend* backend : backends_)
    interruptions.push_back(backend->interruptions());
  const Backend* asked = triager_.WorkOnNext();
  for (size_t b = 0; b < backends_.size() && filed_ > filed; ++b) {
    // Without the backend nothing is shrunk, and each failure would be filed as a cause of its own.
    if (backends_[b] == asked && backends_[b]->interruptions() > interruptions[b] &&
        !options_.shrinking_cancelled()) {
      triager_.Forget(*asked);
    }
  }
  return filed_ > filed;
}

std::vector<WaitingFailure> Campaign::Finish() {
  Judge(runner_.Wait());
  Launch();
  Judge(runner_.Wait(/*all=*/true));
  const absl::Time end = by_count() ? absl::InfiniteFuture() : absl::Now() + kLastShrinkingTime;
  while (triager_.busy() && absl::Now() < end && !options_.shrinking_cancelled()) ShrinkNext();
  // A job must not pass for want of time to shrink its only failure.
  for (int filed = 0;
       triager_.busy() && options_.shrinking_cancelled() && filed < kFiledUnshrunk;) {
    filed += ShrinkNext() ? 1 : 0;
  }
  return triager_.TakeWaiting();
}

std::optional<v1::Case> Campaign::TakeInteresting() {
  if (interesting_.empty()) return std::nullopt;
  v1::Case first = std::move(interesting_.front());
  interesting_.pop_front();
  return first;
}

void Campaign::KnowFeatures(const v1::Case& stored) {
  features_.insert(stored.backend_features().begin(), stored.backend_features().end());
}

v1::ReportRequest Campaign::TakeReport() {
  v1::ReportRequest report = tallies_.Take();
  for (const auto& [id, count] : triager_.TakeHits()) (*report.mutable_hits())[id] = count;
  for (v1::Blame& blame : triager_.TakeBlames()) *report.add_blames() = std::move(blame);
  for (const std::string& id : triager_.TakeMetByModels()) report.add_met_by_models(id);
  return report;
}

}  // namespace opdiff
