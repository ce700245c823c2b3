#include "fuzzers/harness/campaign_backend.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "backends/client/external.h"
#include "backends/names.h"

namespace opdiff {
namespace {

constexpr absl::Duration kLongestRest = absl::Seconds(16);

// For how long ConfirmPending starts further cases, from the first one's answer.
constexpr absl::Duration kConfirmTime = absl::Seconds(2);

// A backend that has answered nothing fails its job anyway, so a longer timeout is not waited out.
constexpr absl::Duration kLongestWaitForSilent = absl::Minutes(1);

// The detail of an outcome whose run we cancelled ourselves.
constexpr char kOutOfTime[] = "the campaign had ended";
constexpr char kStarting[] = "it has not started yet";

bool IsUnavailable(const Outcome& outcome) { return outcome.kind == Outcome::Kind::kUnavailable; }
bool IsHang(const Outcome& outcome) { return outcome.kind == Outcome::Kind::kTimeout; }
bool IsSkipped(const Outcome& outcome) {
  return IsUnavailable(outcome) && outcome.detail == kOutOfTime;
}

}  // namespace

CampaignBackend::CampaignBackend(const std::string& name, Factory factory,
                                 std::function<bool()> cancelled, HangPolicy hangs)
    : factory_(std::move(factory)),
      cancelled_(std::move(cancelled)),
      hangs_(hangs),
      absent_{.name = name, .family = std::string(FamilyOf(name))},
      availability_{.backend = name} {
  Start().IgnoreError();
}

absl::StatusOr<bool> CampaignBackend::Start(absl::Duration wait) {
  if (backend_) return true;
  if (!starting_.valid() && absl::Now() >= next_start_) {
    std::packaged_task task(factory_);
    starting_ = task.get_future();
    // Nothing need wait for a backend that never answers.
    std::thread(std::move(task)).detach();
  }
  if (starting_.valid() &&
      starting_.wait_for(absl::ToChronoNanoseconds(wait)) == std::future_status::ready) {
    absl::StatusOr<std::unique_ptr<Backend>> started = starting_.get();
    failure_ = started.status();
    next_start_ = absl::Now() + std::exchange(rest_, std::min(2 * rest_, kLongestRest));
    availability_.down = !started.ok();
    if (started.ok()) {
      backend_ = *std::move(started);
    } else {
      availability_.reason = failure_.message();
    }
  }
  ABSL_RETURN_IF_ERROR(failure_);
  return backend_ != nullptr;
}

std::vector<Outcome> CampaignBackend::Run(absl::Span<const Case> cases, const RunOptions& options) {
  if (backend_ && !availability_.down) return RunUntilCancelled(cases, options);
  ++interruptions_;
  const std::string reason = backend_ || !failure_.ok() ? availability_.reason : kStarting;
  return std::vector<Outcome>(cases.size(),
                              {.kind = Outcome::Kind::kUnavailable, .detail = reason});
}

std::vector<Outcome> CampaignBackend::RunIfAvailable(absl::Span<const Case> cases,
                                                     const RunOptions& options) {
  const auto ended = [&] { return cancelled_() || (options.cancelled && options.cancelled()); };
  const bool sent = !ended();
  const auto* external = dynamic_cast<const ExternalBackend*>(backend_.get());
  const auto hangs = [&] { return hangs_.ends_batch && external ? external->hangs() : 0; };
  RunOptions until_hang = options;
  until_hang.cancelled = [&, before = hangs()] { return ended() || hangs() > before; };
  std::vector<Outcome> outcomes = RunUntilCancelled(cases, until_hang);
  if (hangs_.confirm_pending && sent && ended() && std::ranges::none_of(outcomes, IsHang) &&
      (answered_ || hangs_.timeout <= kLongestWaitForSilent)) {
    ConfirmPending(cases, outcomes);
  }
  return outcomes;
}

void CampaignBackend::ConfirmPending(absl::Span<const Case> cases, std::vector<Outcome>& outcomes) {
  absl::Time end = absl::InfiniteFuture();
  for (size_t i = 0; i < cases.size() && absl::Now() < end; ++i) {
    if (!IsSkipped(outcomes[i])) continue;
    outcomes[i] = std::move(backend_->Run(cases.subspan(i, 1), {})[0]);
    if (IsHang(outcomes[i]) || IsUnavailable(outcomes[i])) return;
    end = std::min(end, absl::Now() + kConfirmTime);
  }
}

std::vector<Outcome> CampaignBackend::RunUntilCancelled(absl::Span<const Case> cases,
                                                        const RunOptions& options) {
  bool given_up = false;
  RunOptions bounded = options;
  bounded.cancelled = [&] {
    given_up = given_up || cancelled_() || (options.cancelled && options.cancelled());
    return given_up;
  };
  std::vector<Outcome> outcomes = backend_->Run(cases, bounded);
  if (std::ranges::any_of(outcomes, IsUnavailable)) ++interruptions_;
  for (Outcome& outcome : outcomes) {
    if (given_up && IsUnavailable(outcome)) outcome.detail = kOutOfTime;
    if (!IsUnavailable(outcome) && outcome.kind != Outcome::Kind::kUnsupported) answered_ = true;
  }
  return outcomes;
}

absl::Duration CampaignBackend::restart_time() const {
  const auto* external = dynamic_cast<const ExternalBackend*>(backend_.get());
  return external != nullptr ? external->restart_time() : absl::ZeroDuration();
}

void CampaignBackend::Count(absl::Span<const Outcome> outcomes) {
  const BackendAvailability before = availability_;
  for (const Outcome& outcome : outcomes) {
    if (outcome.kind == Outcome::Kind::kUnsupported) {
      ++availability_.unsupported;
    } else if (!IsUnavailable(outcome)) {
      ++availability_.ran;
    } else if (IsSkipped(outcome)) {
      ++availability_.skipped;
    } else {
      ++availability_.unavailable;
      availability_.reason = outcome.detail;
    }
  }
  if (availability_.unavailable > before.unavailable) availability_.down = true;
  if (availability_.ran > before.ran) availability_.down = false;
}

BackendAvailability CampaignBackend::TakeAvailability() {
  return std::exchange(
      availability_,
      {.backend = absent_.name, .down = availability_.down, .reason = availability_.reason});
}

absl::StatusOr<std::vector<CampaignBackend*>> StartTogether(std::vector<CampaignBackend*> all,
                                                            absl::Duration patience,
                                                            absl::FunctionRef<bool()> stopped) {
  const absl::Time deadline = absl::Now() + patience;
  std::vector<CampaignBackend*> starting = all;
  absl::Status failure;
  bool any = false;
  while (!starting.empty() && !stopped() && !(any && absl::Now() > deadline)) {
    for (CampaignBackend* one : std::exchange(starting, {})) {
      const absl::StatusOr<bool> started = one->Start(absl::Milliseconds(10));
      if (!started.ok() && !absl::IsUnavailable(started.status())) return started.status();
      failure.Update(started.status());
      any |= started.value_or(false);
      if (!started.value_or(true)) starting.push_back(one);
    }
  }
  if (any) return all;
  failure.Update(absl::UnavailableError("no backend started before the campaign ended"));
  return failure;
}

}  // namespace opdiff
