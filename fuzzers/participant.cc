#include "fuzzers/participant.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "backends/names.h"

namespace opdiff {
namespace {

constexpr absl::Duration kLongestRest = absl::Seconds(16);

// The detail of a case that we gave up ourselves.
constexpr char kOutOfTime[] = "the campaign had ended";
constexpr char kStarting[] = "it has not started yet";

bool IsUnavailable(const Outcome& outcome) { return outcome.kind == Outcome::Kind::kUnavailable; }

}  // namespace

Participant::Participant(const std::string& name, Factory factory, std::function<bool()> cancelled)
    : factory_(std::move(factory)),
      cancelled_(std::move(cancelled)),
      absent_{.name = name, .family = std::string(FamilyOf(name))},
      attendance_{.backend = name} {
  Start().IgnoreError();
}

absl::StatusOr<bool> Participant::Start(absl::Duration wait) {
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
    attendance_.down = !started.ok();
    if (started.ok()) {
      backend_ = *std::move(started);
    } else {
      attendance_.reason = failure_.message();
    }
  }
  ABSL_RETURN_IF_ERROR(failure_);
  return backend_ != nullptr;
}

std::vector<Outcome> Participant::Run(absl::Span<const Case> cases, const RunOptions& options) {
  if (backend_ && !attendance_.down) return Attend(cases, options);
  ++interruptions_;
  const std::string reason = backend_ || !failure_.ok() ? attendance_.reason : kStarting;
  return std::vector<Outcome>(cases.size(),
                              {.kind = Outcome::Kind::kUnavailable, .detail = reason});
}

std::vector<Outcome> Participant::Attend(absl::Span<const Case> cases, const RunOptions& options) {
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
  }
  return outcomes;
}

void Participant::Count(absl::Span<const Outcome> outcomes) {
  const Attendance before = attendance_;
  for (const Outcome& outcome : outcomes) {
    if (outcome.kind == Outcome::Kind::kUnsupported) {
      ++attendance_.unsupported;
    } else if (!IsUnavailable(outcome)) {
      ++attendance_.ran;
    } else if (outcome.detail == kOutOfTime) {
      ++attendance_.skipped;
    } else {
      ++attendance_.unavailable;
      attendance_.reason = outcome.detail;
    }
  }
  if (attendance_.unavailable > before.unavailable) attendance_.down = true;
  if (attendance_.ran > before.ran) attendance_.down = false;
}

Attendance Participant::TakeAttendance() {
  return std::exchange(
      attendance_,
      {.backend = absent_.name, .down = attendance_.down, .reason = attendance_.reason});
}

}  // namespace opdiff
