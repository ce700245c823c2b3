// The libFuzzer harness that a worker starts. An input is a serialized opdiff.v1.Case, which
// the custom mutator keeps valid. A failing case is reported to the server and the run goes on.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "backends/client/external.h"
#include "backends/local.h"
#include "backends/registry.h"
#include "fuzzers/generate/focus.h"
#include "fuzzers/generate/generator.h"
#include "fuzzers/generate/invalid.h"
#include "fuzzers/generate/settings.h"
#include "fuzzers/harness/campaign.h"
#include "fuzzers/harness/crash_note.h"
#include "fuzzers/harness/libfuzzer.h"
#include "fuzzers/harness/retrying_client.h"
#include "fuzzers/harness/slice_files.h"
#include "fuzzers/harness/stored_corpus.h"
#include "fuzzers/harness/unshrunk.h"
#include "wire/client.h"
#include "wire/messages.h"

ABSL_FLAG(std::string, server, "", "The address to report to");
ABSL_FLAG(std::string, ca, "", "The certificates to trust, if the server speaks TLS");
ABSL_FLAG(int64_t, campaign, 0, "The campaign's id, which gives its settings");
ABSL_FLAG(std::vector<std::string>, backends, {}, "How to reach the campaign's backends");
ABSL_FLAG(std::string, scratch, "", "The folder of fuzzers/harness/slice_files.h");
ABSL_FLAG(int, parent, 0, "The worker's process id; the harness ends with that process");
ABSL_FLAG(std::string, worker, "", "Whom the server credits with the cases");
ABSL_FLAG(bool, patient, false, "Reports less often, and waits for a server whose disk is full");
ABSL_FLAG(bool, afresh, false, "Starts from no seeds and no stored inputs");
ABSL_FLAG(int, replay_share, 0, "Which share of the stored inputs to run on the backends");
ABSL_FLAG(int, replay_shares, 0, "Of how many; 0 for none");
ABSL_FLAG(absl::Duration, replay_time, absl::InfiniteDuration(), "How long that may take");
ABSL_FLAG(uint32_t, seed, 1, "libFuzzer's seed, which is not 0");
ABSL_FLAG(int64_t, cases, 0, "Stops after this many cases, if not 0; SIGTERM stops it too");
ABSL_FLAG(absl::Duration, timeout, absl::Seconds(10), "How long one case may take");

namespace opdiff {
namespace {

constexpr absl::Duration kReportEvery = absl::Milliseconds(500);
constexpr absl::Duration kPatientReportEvery = absl::Seconds(2);
constexpr absl::Duration kSlowBatch = absl::Seconds(5);

// After a request to stop: how long a batch may still run, shrinking go on, and any call last.
constexpr absl::Duration kBatchGrace = absl::Seconds(1);
constexpr absl::Duration kShrinkGrace = absl::Seconds(2);
constexpr absl::Duration kCallGrace = absl::Seconds(3);
// And how long it then waits for a server that is away.
constexpr absl::Duration kDeliveryGrace = absl::Seconds(10);

// How long a campaign by the clock waits for one backend to start while others could be running.
constexpr absl::Duration kStartPatience = absl::Seconds(5);

// The share of mutations that start afresh, so that no corner of the corpus takes over.
constexpr double kFreshShare = 0.4;

using Clock = std::chrono::steady_clock;

// When a signal asked to stop.
std::atomic<Clock::time_point> stop_time = Clock::time_point::max();

void RequestStop(int) { stop_time = std::min(stop_time.load(), Clock::now()); }

// SIGUSR1 asks to stop without haste.
std::atomic<bool> winding_down = false;

bool Stopped(absl::Duration grace = absl::ZeroDuration()) {
  return Clock::now() - absl::ToChronoNanoseconds(grace) >= stop_time.load();
}

// A campaign by count gives every case to every backend, so that a seed repeats it.
absl::Duration UnlessByCount(absl::Duration patience) {
  return absl::GetFlag(FLAGS_cases) > 0 ? absl::InfiniteDuration() : patience;
}

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << std::endl;
  std::_Exit(scratch::kSetupFailed);
}

size_t Serialize(const v1::Case& message, uint8_t* data, size_t room) {
  const size_t size = message.ByteSizeLong();
  return size <= room && message.SerializeToArray(data, static_cast<int>(size)) ? size : 0;
}

std::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

int OpenToAppend(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

class Harness {
 public:
  explicit Harness(const std::filesystem::path& folder)
      : client_(OrExit(DialServer(absl::GetFlag(FLAGS_server), absl::GetFlag(FLAGS_ca))),
                {.give_up = [] { return Stopped(kDeliveryGrace); },
                 .patient = absl::GetFlag(FLAGS_patient)}),
        settings_(FetchSettings()),
        generator_(OrExit(GeneratorFor(settings_))),
        note_(folder),
        journal_(OpenToAppend(folder / scratch::kJournal)),
        new_inputs_(OpenToAppend(folder / scratch::kNewInputs)),
        stored_(absl::GetFlag(FLAGS_afresh) ? "" : folder / scratch::kStoredInputs,
                absl::GetFlag(FLAGS_replay_share), absl::GetFlag(FLAGS_replay_shares)),
        campaign_(
            StartBackends(),
            {.seed = absl::GetFlag(FLAGS_seed),
             .cases = absl::GetFlag(FLAGS_cases),
             .large_share = settings_.has_large_share() ? std::optional(settings_.large_share())
                                                        : std::nullopt,
             .invalid = settings_.invalid(),
             .batch_cancelled = [] { return Stopped(kBatchGrace); },
             // A failure that is filed unshrunk is seldom recognised as one of a known finding.
             .shrinking_cancelled = [] { return Stopped(kShrinkGrace); }},
            [this](std::string_view name, const Case* c) { Entering(name, c); },
            [this](const v1::Failure& failure) { return File(failure); }) {
    LearnTriggers();
    Refocus();
    WriteAvailability();
  }

  // Returns whether the input may join libFuzzer's corpus.
  bool Test(std::string_view input) {
    testing_ = true;
    const absl::Cleanup leave = [this] {
      Entering("", nullptr);
      testing_ = false;
    };
    Entering(kReferenceBackend, nullptr);
    if (loading_ != nullptr) return Load(*std::exchange(loading_, nullptr));
    const std::optional<v1::Case> interesting = std::exchange(interesting_, std::nullopt);
    if (interesting) {
      CoverBackendFeatures(*interesting);
    } else if (drawn_ && drawn_->input == input) {
      if (drawn_->rare) (void)Evaluate(drawn_->oracle.subject());
      if (!Run(drawn_->oracle)) return false;
    } else if (!RunSeed(input)) {
      return false;
    }
    if (!coverage_.Note() && !interesting) return false;
    Keep(input);
    return true;
  }

  // Writes the next input, which may be a relative of `parent`, and returns its size.
  size_t Mutate(std::string_view parent, Rng& rng, uint8_t* out, size_t room) {
    if (!loaded_) {
      loading_ = stored_.NextToLoad();
      if (loading_ != nullptr) return loading_->input().copy(reinterpret_cast<char*>(out), room);
      FinishLoading();
    }
    // libFuzzer takes a backend's features as those of an input that it is given once more.
    interesting_ = campaign_.TakeInteresting();
    if (interesting_) return Serialize(*interesting_, out, room);
    if (rng.Chance(kFreshShare)) return Draw([&] { return generator_.Fresh(rng); }, out, room);
    const std::optional<Oracle> oracle = Recall(parent);
    return Draw([&] { return oracle ? generator_.Mutate(*oracle, rng) : generator_.Fresh(rng); },
                out, room);
  }

  size_t Cross(std::string_view first, std::string_view second, Rng& rng, uint8_t* out,
               size_t room) {
    if (!loaded_) return 0;
    const std::optional<Oracle> a = Recall(first);
    const std::optional<Oracle> b = Evaluated(ParseInput(second));
    return a && b ? Draw([&] { return generator_.Cross(*a, *b, rng); }, out, room) : 0;
  }

  // Runs between inputs, so that its coverage is credited to none of them.
  void Housekeep() {
    // Batches are by count where they can be, so that a seed gives the same campaign.
    if (!Done() && (campaign_.full() || absl::Now() >= next_report_ + kSlowBatch)) {
      campaign_.Advance(generator_);
      Refocus();
      if (absl::Now() >= next_report_) ReportProgress();
    }
    if (!Done()) return;
    KeepUnshrunk(campaign_.Finish());
    ReportProgress();
    backends_.clear();
    std::_Exit(0);
  }

 private:
  // The latest input that the generator has made. Its values save evaluating it again.
  struct Drawn {
    std::string input;
    Oracle oracle;
    bool rare = false;
  };

  bool Done() const { return Stopped() || winding_down || (loaded_ && campaign_.complete()); }

  size_t Draw(absl::FunctionRef<Oracle()> make, uint8_t* out, size_t room) {
    std::ranges::fill(EdgeCounters(), 0);
    Oracle oracle = make();
    const size_t size = Serialize(ToProto(oracle.subject()), out, room);
    drawn_.emplace(std::string(AsText(out, size)), std::move(oracle),
                   coverage_.DrawingReachedRareEdge());
    return size;
  }

  // libFuzzer mostly goes on from the input that it has just tested.
  std::optional<Oracle> Recall(std::string_view input) {
    if (!drawn_ || drawn_->input != input) return Evaluated(ParseInput(input));
    return std::move(std::exchange(drawn_, std::nullopt)->oracle);
  }

  void Keep(std::string_view input) const {
    const std::string line = absl::Base64Escape(input) + "\n";
    (void)!write(new_inputs_, line.data(), line.size());
  }

  // Returns whether it is one.
  bool TakeModelPart(const std::optional<v1::Case>& message, std::string_view input) {
    const bool part = message && IsModelPart(message->name());
    if (part) campaign_.large_cases().AddModelPart(std::string(input));
    return part;
  }

  bool RunSeed(std::string_view input) {
    const std::optional<v1::Case> message = ParseInput(input);
    const std::optional<Oracle> oracle =
        TakeModelPart(message, input) ? std::nullopt : Evaluated(message);
    return oracle && Run(*oracle);
  }

  // Gives libFuzzer the coverage of a stored input, at no cost to the backends.
  bool Load(const StoredCorpus::Entry& entry) {
    std::optional<v1::Case> message = ParseInput(entry.input());
    if (const auto backend = message ? TakeUnshrunkNote(*message) : std::nullopt) {
      if (campaign_.Retry(*message, *backend)) redundant_.push_back(entry.id());
      return false;
    }
    if (TakeModelPart(message, entry.input())) return false;
    const std::optional<Oracle> oracle = Evaluated(message);
    if (oracle) {
      campaign_.KnowFeatures(*message);
      CoverBackendFeatures(*message);
      CoverFeatures(*oracle);
    }
    if (!oracle || !stored_coverage_.Note()) redundant_.push_back(entry.id());
    return oracle && coverage_.Note();
  }

  void FinishLoading() {
    loaded_ = true;
    if (!absl::GetFlag(FLAGS_afresh)) {
      Journal(absl::StrCat(scratch::kRedundantLine, absl::StrJoin(redundant_, " "), "\n"));
    }
    Replay();
  }

  bool Run(const Oracle& oracle) {
    if (!oracle.status().ok() || !focus_.Wants(oracle.subject()) || !campaign_.Wants(oracle)) {
      return false;
    }
    CoverFeatures(oracle);
    if (!settings_.invalid()) {
      campaign_.Add(oracle);
      return true;
    }
    Rng rng(campaign_.cases());
    std::optional<Case> broken = BreakOneConstraint(oracle.subject(), rng);
    if (!broken) return false;
    testing_ = false;
    campaign_.Add(Oracle(*std::move(broken)));
    return true;
  }

  // Leaves at least two thirds of a count of cases to new ones.
  void Replay() {
    const absl::Time end = absl::Now() + absl::GetFlag(FLAGS_replay_time);
    const int64_t limit = absl::GetFlag(FLAGS_cases);
    while (absl::Now() < end && (limit == 0 || 3 * campaign_.cases() < limit)) {
      const StoredCorpus::Entry* entry = stored_.NextToReplay();
      if (entry == nullptr) break;
      if (const std::optional<Oracle> oracle = Evaluated(ParseInput(entry->input()))) Run(*oracle);
      Entering("", nullptr);
      Housekeep();
    }
  }

  // They join the corpus, so that the next run on this state meets them again.
  void KeepUnshrunk(std::vector<WaitingFailure> failing) const {
    for (WaitingFailure& failure : failing) {
      NoteUnshrunk(failure.message, failure.backend->info().name);
      if (!settings_.invalid()) Keep(failure.message.SerializeAsString());
    }
    Journal(absl::StrCat(scratch::kUnshrunkLine, failing.size(), "\n"));
  }

  v1::CampaignSettings FetchSettings() {
    v1::GetCampaignRequest request;
    request.set_id(absl::GetFlag(FLAGS_campaign));
    return OrExit(client_.Call(&v1::Campaigns::Stub::GetCampaign, request)).campaign().settings();
  }

  std::vector<CampaignBackend*> StartBackends() {
    std::vector<CampaignBackend*> all;
    for (const std::string& spec : absl::GetFlag(FLAGS_backends)) {
      const std::string name = spec.substr(0, spec.find('='));
      const BackendOptions options{.timeout = absl::GetFlag(FLAGS_timeout)};
      backends_.push_back(std::make_unique<CampaignBackend>(
          name, [spec, options] { return MakeBackend(spec, options); },
          [] { return Stopped(kCallGrace); },
          CampaignBackend::HangPolicy{.ends_batch = absl::GetFlag(FLAGS_cases) == 0,
                                      // A worker's campaign goes on after it has stopped.
                                      .confirm_pending = !absl::GetFlag(FLAGS_patient),
                                      .timeout = options.timeout}));
      all.push_back(backends_.back().get());
      if (name != spec && settings_.ops().empty()) unfocused_.push_back(all.back());
    }
    return OrExit(StartTogether(std::move(all), UnlessByCount(kStartPatience),
                                [] { return Stopped(kBatchGrace); }));
  }

  // Narrows generation to the user's own backends, as they start.
  void Refocus() {
    const size_t started = std::erase_if(unfocused_, [this](const CampaignBackend* one) {
      const auto* external = dynamic_cast<const ExternalBackend*>(one->backend());
      if (external != nullptr) focus_.Add(external->description());
      return external != nullptr;
    });
    if (started == 0) return;
    v1::CampaignSettings narrowed = settings_;
    for (const std::string& op : focus_.Ops()) narrowed.add_ops(op);
    generator_ = OrExit(GeneratorFor(narrowed));
  }

  void Journal(std::string_view lines) const { (void)!write(journal_, lines.data(), lines.size()); }

  void WriteAvailability() const {
    for (const std::unique_ptr<CampaignBackend>& one : backends_) {
      Journal(one->TakeAvailability().ToLine());
    }
  }

  v1::ReportResponse Report(v1::ReportRequest report) {
    report.set_campaign_id(absl::GetFlag(FLAGS_campaign));
    report.set_worker(absl::GetFlag(FLAGS_worker));
    return OrExit(client_.Report(std::move(report)));
  }

  void LearnTriggers() {
    const auto known = OrExit(client_.Call(&v1::Campaigns::Stub::ListTriggers, unlearnt_));
    for (const v1::KnownTrigger& trigger : known.triggers()) campaign_.triager().Learn(trigger);
    unlearnt_.set_after(known.last());
  }

  void ReportProgress() {
    v1::ReportRequest report = campaign_.TakeReport();
    report.mutable_counters()->set_coverage(coverage_.Count());
    const int64_t cases = report.counters().cases();
    Report(std::move(report));
    Journal(absl::StrCat(scratch::kCasesLine, cases, "\n", scratch::kLargeLine,
                         campaign_.TakeLargeCount(), "\n", scratch::kTimeLine,
                         campaign_.ledger().Take().ToLine(), "\n"));
    WriteAvailability();
    // What other jobs have shrunk need not be shrunk again, unless a seed is to repeat the
    // campaign.
    if (absl::GetFlag(FLAGS_cases) == 0) LearnTriggers();
    next_report_ =
        absl::Now() + (absl::GetFlag(FLAGS_patient) ? kPatientReportEvery : kReportEvery);
  }

  std::string File(const v1::Failure& failure) {
    v1::ReportRequest report;
    *report.add_failures() = failure;
    std::string id = Report(std::move(report)).finding_ids(0);
    Journal(absl::StrCat(scratch::kFiledLine, id, "\n"));
    return id;
  }

  void Entering(std::string_view name, const Case* c) { note_.Write(name, testing_ ? nullptr : c); }

  RetryingClient client_;
  v1::CampaignSettings settings_;
  Generator generator_;
  CrashNote note_;
  int journal_;
  int new_inputs_;
  StoredCorpus stored_;
  // The stored inputs are libFuzzer's first mutants.
  bool loaded_ = false;
  const StoredCorpus::Entry* loading_ = nullptr;
  // Of the stored inputs alone, and the ids of those that added nothing to it.
  Coverage stored_coverage_;
  std::vector<int64_t> redundant_;
  Coverage coverage_;
  v1::ListTriggersRequest unlearnt_;
  // Whether the case at hand is libFuzzer's input.
  bool testing_ = false;
  std::vector<std::unique_ptr<CampaignBackend>> backends_;
  // The user's own backends that have yet to start.
  std::vector<const CampaignBackend*> unfocused_;
  Focus focus_;
  Campaign campaign_;
  std::optional<Drawn> drawn_;
  // The next input, if it is given again for a backend's features.
  std::optional<v1::Case> interesting_;
  absl::Time next_report_ = absl::Now();
};

Harness* harness = nullptr;

std::vector<std::string> LibFuzzerFlags(const std::filesystem::path& folder) {
  std::vector<std::string> flags = {
      absl::StrCat("-seed=", absl::GetFlag(FLAGS_seed)),
      absl::StrCat("-max_len=", scratch::kMaxInputBytes),
      absl::StrCat("-timeout=", absl::ToInt64Seconds(absl::GetFlag(FLAGS_timeout)) + 10),
      absl::StrCat("-timeout_exitcode=", scratch::kTimedOut),
      absl::StrCat("-exact_artifact_path=", (folder / scratch::kArtifact).string()),
      "-rss_limit_mb=8192", "-detect_leaks=0", "-verbosity=0", "-print_funcs=0", "-handle_int=0",
      "-handle_term=0", "-handle_usr1=0", "-reload=0",
      // Weighing inputs by their rare features takes as long as all the rest of the harness.
      "-entropic=0",
      // Smaller inputs would take the place of those that reach the ends of vectors.
      "-reduce_inputs=0"};
  if (!absl::GetFlag(FLAGS_afresh) && std::filesystem::exists(folder / scratch::kSeedList)) {
    flags.push_back(absl::StrCat("-seed_inputs=@", (folder / scratch::kSeedList).string()));
  }
  return flags;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  absl::ParseCommandLine(*argc, *argv);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, RequestStop);
  std::signal(SIGUSR1, [](int) { winding_down = true; });
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // No signal comes for a worker that died before that call.
  if (getppid() != absl::GetFlag(FLAGS_parent)) std::raise(SIGKILL);
  const std::filesystem::path folder = absl::GetFlag(FLAGS_scratch);
  harness = new Harness(folder);

  static std::vector<std::string> flags = LibFuzzerFlags(folder);
  static std::vector<char*> arguments = {(*argv)[0]};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  *argc = static_cast<int>(arguments.size());
  *argv = arguments.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return harness->Test(AsText(data, size)) ? 0 : -1;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  harness->Housekeep();
  Rng rng(seed);
  return harness->Mutate(AsText(data, size), rng, data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size, uint8_t* out,
                                            size_t room, unsigned seed) {
  // libFuzzer asks for a cross half the time, and mutates instead when it gets none.
  Rng rng(seed);
  if (!rng.Chance(0.1)) return 0;
  harness->Housekeep();
  return harness->Cross(AsText(first, first_size), AsText(second, second_size), rng, out, room);
}

}  // namespace opdiff
