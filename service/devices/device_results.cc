#include "service/devices/device_results.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "backends/registry.h"
#include "ops/control/operators.h"
#include "re2/re2.h"
#include "service/devices/assignments.h"
#include "service/devices/device_shrinker.h"
#include "service/devices/provisional.h"
#include "service/findings/case_data.h"
#include "service/findings/findings.h"
#include "service/findings/lifecycle.h"
#include "service/rpc/case_admission.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

constexpr int kMaxResults = 1000;
constexpr size_t kMaxVersionBytes = 128;
constexpr size_t kMaxDetailBytes = 2000;

// Failures of one finding that are kept in case they have another cause. The rest are only hits.
constexpr int64_t kMaxOpenFailures = 32;

// Shrinking pauses while the unanswered follow-ups total this much, so that they all fit in one
// response.
constexpr int64_t kMaxAwaitedBytes = 1 << 20;

// A larger case or result is judged and filed, but not kept to be shrunk.
constexpr size_t kMaxTrialBytes = 4 << 20;

absl::StatusOr<Description> ReadDevice(v1::DescribeResponse message) {
  static const LazyRE2 kName = {R"([[:alnum:]][\w.:+-]{0,63})"};
  const std::string name = message.name();
  if (!RE2::FullMatch(name, *kName)) {
    return Invalid("the device's name is '", name.substr(0, 80),
                   "'; expected 1 to 64 letters, digits or _.:+-, a letter or digit first");
  }
  if (message.version().size() > kMaxVersionBytes) {
    return Invalid("the device's version has ", message.version().size(),
                   " bytes; expected at most ", kMaxVersionBytes);
  }
  // An assignment cannot turn them off.
  message.clear_passes();
  ABSL_ASSIGN_OR_RETURN(Description device, Description::Read(name, message));
  for (const std::string& built_in : BuiltInBackends()) {
    if (!absl::EqualsIgnoreCase(device.info().family, built_in)) continue;
    return Invalid("the device's name is '", name, "', but ", built_in,
                   " is a built-in backend; choose another");
  }
  return device;
}

// Handles one call of SubmitResults.
class Intake {
 public:
  Intake(State& state, const Description& device, const std::function<bool()>& cancelled,
         v1::SubmitResultsResponse& response)
      : state_(state),
        device_(device),
        info_(device.info()),
        key_(absl::StrCat(info_.name, "\n", info_.version, "\n", ToString(info_.precision))),
        cancelled_(cancelled),
        response_(response) {}

  absl::Status Run(const google::protobuf::RepeatedPtrField<Trial>& results) {
    // Graphs come last, when the nodes that may explain them are known.
    std::vector<int> order(results.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return results[i].case_().nodes_size(); });
    std::vector<Place> places(results.size());
    while (response_.answers_size() < results.size()) response_.add_answers();
    for (const int i : order) {
      ABSL_RETURN_IF_ERROR(CheckCancelled());
      ABSL_RETURN_IF_ERROR(
          Take(results[i], *response_.mutable_answers(i)->mutable_judgement(), places[i]));
    }
    ABSL_RETURN_IF_ERROR(AdvanceAll());
    return state_.Read([&](Database& db) -> absl::Status {
      for (int i = 0; i < results.size(); ++i) {
        ABSL_RETURN_IF_ERROR(NameFinding(db, places[i], *response_.mutable_answers(i)));
      }
      return results.empty() ? ListAwaited(db) : absl::OkStatus();
    });
  }

 private:
  // Where a failure was filed. A DeviceFailure may move to another finding before the call ends.
  struct Place {
    std::string finding;
    std::optional<int64_t> failure_id;
  };

  absl::Status CheckCancelled() const {
    return cancelled_() ? absl::CancelledError("the call was cancelled") : absl::OkStatus();
  }

  absl::StatusOr<std::string> Note(const absl::StatusOr<Filed>& filed) {
    if (!filed.ok()) return filed.status();
    if (filed->is_new) new_findings_.insert(filed->id);
    return filed->id;
  }

  absl::Status Take(Trial trial, v1::Judgement& judgement, Place& place) {
    absl::StatusOr<Oracle> oracle = Admit(trial.case_());
    if (trial.case_().has_session() || RecipeElements(trial.case_()) > 0) {
      oracle = Invalid("the case has a session or a recipe; expected an assignment, unchanged");
    }
    if (!oracle.ok()) {
      judgement = InvalidCase(oracle.status());
      return absl::OkStatus();
    }
    *trial.mutable_case_() = ToProto(oracle->subject());
    if (const std::string& text = trial.result().message(); text.size() > kMaxDetailBytes) {
      trial.mutable_result()->set_message(ToUtf8(text.substr(0, kMaxDetailBytes)));
    }
    const Opinion opinion = JudgeResult(info_, *oracle, trial.result());
    judgement = ToProto(opinion, oracle->plain(), /*with_outputs=*/false);
    const Suspect suspect{*std::move(oracle), opinion.judgement};
    return state_.With([&](Database& db) { return File(db, trial, suspect, opinion, place); });
  }

  absl::Status File(Database& db, const Trial& trial, const Suspect& suspect,
                    const Opinion& opinion, Place& place) {
    DeviceFailures failures(db, key_);
    const Case& c = suspect.oracle.subject();
    const int64_t digest = Digest(trial.case_());
    if (opinion.outcome.kind == Outcome::Kind::kUnavailable) {
      ABSL_ASSIGN_OR_RETURN(const bool again, failures.Miss(digest));
      if (again) Send(c);
      return absl::OkStatus();
    }
    const Verdict verdict = opinion.judgement.verdict;
    const bool small = trial.ByteSizeLong() <= kMaxTrialBytes;
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> askers,
                          small ? failures.Answer(digest, trial.result(), verdict)
                                : failures.Answer(digest, ToUnavailable(), Verdict::kUnjudged));
    if (!IsNotable(verdict)) return absl::OkStatus();

    // A follow-up is no further hit, unless it fails in another way.
    DeviceFailure failure{.stage = c.nodes.size() > 1 ? Stage::kIsolating : Stage::kShrinking};
    Characterize(suspect, failure);
    for (const int64_t id : askers) {
      ABSL_ASSIGN_OR_RETURN(const DeviceFailure asker, failures.Get(id));
      if (asker.verdict != verdict || asker.signature != failure.signature) continue;
      place.failure_id = id;
      return absl::OkStatus();
    }
    const int64_t failure_digest =
        Digest(trial.case_(), absl::StrCat(Name(verdict), failure.signature));
    ABSL_ASSIGN_OR_RETURN(const std::optional<DeviceFailure> repeated,
                          failures.Find(failure_digest));
    if (repeated) {
      place.failure_id = repeated->id;
      return absl::OkStatus();
    }

    ABSL_ASSIGN_OR_RETURN(const std::string known, FindKnown(db, info_, failure, suspect));
    if (!known.empty()) {
      ABSL_ASSIGN_OR_RETURN(place.finding,
                            Note(FileKnown(db, info_, known, suspect.judgement, state_.Now())));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(place.finding = failure.finding, Group(db, failure, opinion, c));
    ABSL_ASSIGN_OR_RETURN(const int64_t open, failures.CountOpen(failure.finding));
    if (!small || !suspect.oracle.status().ok() || c.nodes.empty() || HasControlFlow(c) ||
        open >= kMaxOpenFailures) {
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(place.failure_id, failures.Add(failure, failure_digest, trial));
    return absl::OkStatus();
  }

  static v1::CaseResult ToUnavailable() {
    v1::CaseResult result;
    result.set_kind(v1::CaseResult::KIND_UNAVAILABLE);
    return result;
  }

  // Counts a failure of unknown cause with those that may have the same.
  absl::StatusOr<std::string> Group(Database& db, const DeviceFailure& failure,
                                    const Opinion& opinion, const Case& c) {
    if (failure.ops.size() > 1) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<DeviceFailure> open, DeviceFailures(db, key_).Open());
      const auto other = std::ranges::find_if(
          open, [&](const DeviceFailure& one) { return MayExplain(one, failure); });
      if (other != open.end()) return AddHits(db, other->finding, 1, state_.Now());
    }
    return Note(FileUnshrunk(db, info_, failure, opinion, c, state_.Now()));
  }

  void Send(const Case& c) {
    absl::StatusOr<v1::Assignment> assignment = Assign(device_, c);
    if (assignment.ok()) *response_.add_follow_ups() = *std::move(assignment);
  }

  // Advances each open failure until it needs another result from the device.
  absl::Status AdvanceAll() {
    std::vector<DeviceFailure> open;
    ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(open, DeviceFailures(db, key_).Open());
      ABSL_ASSIGN_OR_RETURN(awaited_bytes_, DeviceFailures(db, key_).AwaitedBytes());
      return absl::OkStatus();
    }));
    std::vector<DeviceFailure> ahead;
    for (DeviceFailure& failure : open) {
      // Trying a graph's nodes takes one round, so graphs do not wait for each other to do it.
      const auto holds_up = [&](const DeviceFailure& other) {
        return failure.rounds == 0 && other.stage != Stage::kIsolating &&
               MayExplain(other, failure);
      };
      while (failure.stage != Stage::kClosed && !failure.awaited &&
             awaited_bytes_ < kMaxAwaitedBytes && std::ranges::none_of(ahead, holds_up)) {
        ABSL_RETURN_IF_ERROR(Step(failure));
      }
      if (failure.stage != Stage::kClosed) ahead.push_back(failure);
    }
    return absl::OkStatus();
  }

  // The work is done outside the transaction, and is dropped if another call has got ahead.
  absl::Status Step(DeviceFailure& failure) {
    Evidence evidence;
    ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
      DeviceFailures failures(db, key_);
      ABSL_ASSIGN_OR_RETURN(failure, failures.Get(failure.id));
      if (failure.stage == Stage::kClosed) return absl::OkStatus();
      ABSL_ASSIGN_OR_RETURN(evidence, failures.ReadEvidence(failure.id));
      return absl::OkStatus();
    }));
    if (failure.stage == Stage::kClosed || failure.awaited) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(Suspect suspect, JudgeTrial(info_, evidence.simplest));
    std::string known;
    ABSL_RETURN_IF_ERROR(state_.Read([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(known, FindKnown(db, info_, failure, suspect));
      return absl::OkStatus();
    }));
    Progress progress{Stage::kClosed};
    if (known.empty()) {
      ABSL_ASSIGN_OR_RETURN(progress,
                            AdvanceShrinking(device_, failure, suspect, evidence, cancelled_));
    }
    ABSL_RETURN_IF_ERROR(CheckCancelled());
    const Trial& simplest = progress.simpler ? *progress.simpler : evidence.simplest;
    if (progress.simpler) {
      ABSL_ASSIGN_OR_RETURN(suspect, JudgeTrial(info_, simplest));
    }
    return state_.With([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const DeviceFailure stored, DeviceFailures(db, key_).Get(failure.id));
      if (stored != failure) return absl::OkStatus();
      return Record(db, progress, known, simplest, suspect, failure);
    });
  }

  absl::Status Record(Database& db, const Progress& progress, const std::string& known,
                      const Trial& simplest, const Suspect& suspect, DeviceFailure& failure) {
    DeviceFailures failures(db, key_);
    const int64_t now = state_.Now();
    const Case& c = suspect.oracle.subject();
    const bool isolated = failure.stage == Stage::kIsolating && progress.stage == Stage::kShrinking;
    failure.stage = progress.stage;
    if (progress.simpler) Characterize(suspect, failure);

    std::string moved;
    if (!known.empty()) {
      ABSL_ASSIGN_OR_RETURN(moved, Note(FileKnown(db, info_, known, suspect.judgement, now)));
    } else if (progress.failure) {
      ABSL_ASSIGN_OR_RETURN(moved, Note(FileShrunk(db, failure.finding, *progress.failure, now)));
    } else if (isolated || progress.simpler) {
      const Opinion opinion = JudgeResult(info_, suspect.oracle, simplest.result());
      if (isolated) {
        ABSL_ASSIGN_OR_RETURN(moved, Group(db, failure, opinion, c));
      } else {
        ABSL_RETURN_IF_ERROR(Improve(db, info_, failure, opinion, c));
      }
    }
    for (const v1::Assignment& follow_up : progress.follow_ups) {
      ABSL_ASSIGN_OR_RETURN(const bool first, failures.Await(failure.id, follow_up));
      if (first) *response_.add_follow_ups() = follow_up;
      awaited_bytes_ += static_cast<int64_t>(follow_up.ByteSizeLong());
      failure.awaited = true;
    }
    if (failure.awaited && failure.stage != Stage::kIsolating) ++failure.rounds;
    if (moved.empty()) return failures.Update(failure, simplest);
    const std::string left = std::exchange(failure.finding, moved);
    ABSL_RETURN_IF_ERROR(failures.Update(failure, simplest));
    return Leave(db, left, moved, now);
  }

  absl::Status NameFinding(Database& db, Place place, v1::SubmitResultsResponse::Answer& answer) {
    if (place.failure_id) {
      ABSL_ASSIGN_OR_RETURN(const DeviceFailure failure,
                            DeviceFailures(db, key_).Get(*place.failure_id));
      place.finding = failure.finding;
    }
    if (place.finding.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, place.finding));
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, id));
    ABSL_ASSIGN_OR_RETURN(const v1::Finding finding, ReadFinding(db, chain.back()));
    answer.set_finding_id(finding.id());
    answer.set_title(finding.title());
    answer.set_is_new(new_findings_.erase(finding.id()) > 0);
    return absl::OkStatus();
  }

  absl::Status ListAwaited(Database& db) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Case> awaited, DeviceFailures(db, key_).Awaited());
    response_.clear_follow_ups();
    for (const v1::Case& message : awaited) {
      ABSL_ASSIGN_OR_RETURN(const Case c, FromProto(message));
      Send(c);
    }
    return absl::OkStatus();
  }

  State& state_;
  const Description& device_;
  const BackendInfo& info_;
  // Identifies the device. Each version and precision has its own failures.
  const std::string key_;
  const std::function<bool()>& cancelled_;
  v1::SubmitResultsResponse& response_;
  std::set<std::string> new_findings_;
  int64_t awaited_bytes_ = 0;
};

}  // namespace

absl::Status SubmitResults(State& state, const v1::SubmitResultsRequest& request,
                           const std::function<bool()>& cancelled,
                           v1::SubmitResultsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const Description device, ReadDevice(request.backend()));
  if (request.results_size() > kMaxResults) {
    return TooLarge(request.results_size(), " results; expected at most ", kMaxResults,
                    " in one call");
  }
  return Intake(state, device, cancelled, response).Run(request.results());
}

}  // namespace opdiff
