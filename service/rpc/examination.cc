#include "service/rpc/examination.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "backends/local.h"
#include "checker/shipped_runs.h"
#include "corpus/session_rules.h"
#include "ops/evaluation_quota.h"
#include "ops/outline.h"
#include "service/rpc/case_admission.h"
#include "triage/explain/describe.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// Cases go to the backends together until their oracles hold this many elements.
constexpr int64_t kBatchCost = 1 << 20;

// Further feeds of the last model join the batch until it has this many input and output elements.
constexpr int64_t kSessionElements = kMaxCaseElements;

int64_t FedElements(const Case& c) {
  int64_t elements = 0;
  for (const NamedTensor& input : c.inputs) elements += input.tensor.size();
  for (const Feed& feed : c.session.earlier_feeds) {
    for (const NamedTensor& input : feed) elements += input.tensor.size();
  }
  return elements;
}

// Cases that go to the backends together.
class Batch {
 public:
  explicit Batch(const ExaminationRequest& request) : request_(request) {}

  bool HasRoomFor(const absl::StatusOr<Case>& c) const {
    return cost_ < kBatchCost || (c.ok() && ExtendsSession(*c) && elements_ < kSessionElements);
  }

  void Add(absl::StatusOr<Case> c) {
    if (c.ok() && IsExact(*c)) {
      if (absl::Status fits = CheckSession(*c); !fits.ok()) c = std::move(fits);
    }
    if (!c.ok()) return oracles_.push_back(c.status());
    if (ExtendsSession(*c)) c->constants = cases_.back().constants;
    bool exact = IsExact(*c);
    // Bounds are too large to hold for a whole session, so later feeds get theirs in their turn.
    const std::optional<int64_t> outputs = cost_ < kBatchCost ? std::nullopt : OutputElements(*c);
    std::optional<absl::StatusOr<Oracle>>& oracle = oracles_.emplace_back();
    if (outputs) {
      elements_ += *outputs;
    } else {
      oracle = OracleOf(*c, exact);
      if (!oracle->ok()) return;
      const absl::Status& status = (*oracle)->status();
      const int64_t cost =
          absl::IsResourceExhausted(status) ? kBatchCost : (*oracle)->values().cost();
      cost_ += cost + LeafElements(*c) + FedElements(*c);
      elements_ += cost;
      // A backend has only to refuse an invalid case once.
      exact |= absl::IsInvalidArgument(status);
    }
    elements_ += FedElements(*c);
    cases_.push_back(*std::move(c));
    exact_.push_back(exact);
  }

  absl::Status Answer(
      absl::Span<Backend* const> backends, bool recorded_is_optional,
      absl::FunctionRef<absl::Status(const absl::StatusOr<Oracle>&, const Examined&)> answer) && {
    std::vector<std::vector<CaseRuns>> runs;
    for (Backend* backend : backends) {
      const EvaluationQuota::Interruptible interruptible;
      runs.push_back(RunAsShipped(*backend, cases_, exact_, options_));
    }
    size_t next = 0;
    for (std::optional<absl::StatusOr<Oracle>>& held : oracles_) {
      const bool ran = !held || held->ok();
      const absl::StatusOr<Oracle> oracle =
          held ? *std::move(held) : OracleOf(cases_[next], /*exact=*/false);
      std::vector<Backend*> asked;
      std::vector<CaseRuns> own;
      for (size_t b = 0; ran && b < backends.size(); ++b) {
        CaseRuns& one = runs[b][next];
        if (recorded_is_optional && backends[b]->info().name == kRecordedBackend &&
            one.runs[0].outcome.kind == Outcome::Kind::kUnsupported) {
          continue;
        }
        asked.push_back(backends[b]);
        own.push_back(std::move(one));
      }
      next += ran ? 1 : 0;
      ABSL_RETURN_IF_ERROR(answer(oracle, oracle.ok() ? Judge(*oracle, asked, own) : Examined()));
    }
    return absl::OkStatus();
  }

 private:
  bool IsExact(const Case& c) const {
    return request_.sessions == v1::SESSION_USE_EXACT ||
           (request_.sessions != v1::SESSION_USE_SHIPPED && c.session != Session());
  }

  bool ExtendsSession(const Case& c) const {
    return !cases_.empty() && !exact_.back() && !IsExact(c) && SameModel(cases_.back(), c);
  }

  // Empty for a case that may be invalid or too large.
  static std::optional<int64_t> OutputElements(const Case& c) {
    const absl::StatusOr<Outline> outline = OutlineOf(c);
    if (!outline.ok()) return std::nullopt;
    int64_t elements = 0;
    for (const Output& output : c.outputs) {
      const auto type = outline->types.find(output.name);
      elements += type == outline->types.end() ? kBatchCost : ElementCount(type->second.dims);
    }
    return elements;
  }

  // A finding gets only the parts of a shipped session that its failure needs.
  absl::StatusOr<Oracle> OracleOf(Case c, bool exact) const {
    if (!exact) c.session = {};
    return Admit(std::move(c), request_.run_invalid);
  }

  Examined Judge(const Oracle& oracle, std::vector<Backend*> backends,
                 absl::Span<const CaseRuns> runs) const {
    const EvaluationQuota::Interruptible interruptible;
    Examined examined;
    std::vector<Opinion>& opinions = examined.opinions;
    for (size_t b = 0; b < backends.size(); ++b) {
      opinions.push_back({backends[b]->info(), runs[b].runs[0].outcome});
    }
    JudgeAll(oracle, opinions);
    examined.needs.resize(opinions.size());
    Examination how{.options = options_, .every_node = request_.every_node};
    std::vector<std::unique_ptr<Backend>> with_needs;
    const bool outvoted = FlagsReference(opinions);
    for (size_t b = 0; b < backends.size() && !outvoted; ++b) {
      const SessionNeeds& needs = examined.needs[b] =
          JudgeRuns(oracle, *backends[b], runs[b], opinions, b, options_);
      if (needs.any()) backends[b] = with_needs.emplace_back(WithNeeds(*backends[b], needs)).get();
      if (needs.flaky) how.flaky.push_back(backends[b]);
    }
    how.backends = backends;
    examined.wrong = Examine(oracle, opinions, how);
    for (size_t i = 0; i < opinions.size(); ++i) {
      std::optional<WrongPart>& wrong = examined.wrong[i];
      if (wrong && examined.needs[i].any()) {
        wrong->part.session = examined.needs[i].ForPart(wrong->part);
      }
    }
    return examined;
  }

  const ExaminationRequest& request_;
  const RunOptions options_ = {.cancelled = EvaluationQuota::Cancelled};
  // One for each case that was added. Empty for one that is still to be admitted.
  std::vector<std::optional<absl::StatusOr<Oracle>>> oracles_;
  // The cases that were not refused.
  std::vector<Case> cases_;
  std::vector<bool> exact_;
  int64_t cost_ = 0;
  int64_t elements_ = 0;
};

}  // namespace

v1::Judgement Examined::Message(size_t index, const Case& plain, bool with_outputs) const {
  v1::Judgement message = ToProto(opinions[index], plain, with_outputs);
  message.mutable_detail()->append(ToUtf8(needs[index].Remark()));
  return message;
}

absl::Status ExamineCases(
    BackendPool& pool, const ExaminationRequest& request, const CaseSource& cases,
    absl::FunctionRef<absl::Status(const absl::StatusOr<Oracle>&, const Examined&)> answer) {
  if (!v1::SessionUse_IsValid(request.sessions)) {
    return Invalid("sessions is ", static_cast<int>(request.sessions),
                   "; expected an opdiff.v1.SessionUse");
  }
  const std::unique_ptr<Backend> recording = MakeRecordedBackend(request.recorded);
  const auto is_recorded = [](Backend* one) { return one->info().name == kRecordedBackend; };
  std::optional<absl::StatusOr<Case>> waiting;
  int next = 0;
  do {
    ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> backends, pool.Select(request.backends));
    const bool added = request.backends.empty() && std::ranges::none_of(backends, is_recorded);
    std::ranges::replace_if(backends, is_recorded, recording.get());
    if (added) backends.push_back(recording.get());
    Batch batch(request);
    for (; next < cases.count; ++next) {
      if (!waiting) waiting = cases.get(next);
      if (!batch.HasRoomFor(*waiting)) break;
      batch.Add(*std::exchange(waiting, std::nullopt));
    }
    ABSL_RETURN_IF_ERROR(std::move(batch).Answer(backends, added, answer));
  } while (next < cases.count);
  return absl::OkStatus();
}

}  // namespace opdiff
