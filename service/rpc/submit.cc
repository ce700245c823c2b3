#include "service/rpc/submit.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/strip.h"
#include "backends/local.h"
#include "checker/compare.h"
#include "ops/evaluation_quota.h"
#include "service/findings/case_data.h"
#include "service/findings/filing.h"
#include "service/findings/findings.h"
#include "service/rpc/case_admission.h"
#include "service/rpc/examination.h"
#include "triage/reducer.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

using Answer = v1::SubmitResponse::Answer;

// A failure that is not shrunk, with what is known of its session.
v1::Failure DescribeUnshrunk(const Case& c, Opinion opinion, std::string_view cause,
                             const SessionNeeds& needs) {
  // These may count the nodes of a larger graph.
  opinion.judgement.first_node.reset();
  opinion.judgement.nodes.clear();
  v1::Explanation explanation;
  *explanation.add_opinions() = ToProto(opinion, c, IsWorthKeeping(opinion.outcome));
  explanation.set_runs(needs.runs);
  explanation.set_failed_runs(needs.failed_runs);
  const std::string condition = ToUtf8(needs.condition);
  if (!condition.empty()) explanation.add_conditions(absl::StripPrefix(condition, "only "));
  v1::Failure failure = DescribeAsItIs(c, opinion.backend, opinion.judgement, cause, explanation);
  if (!condition.empty())
    absl::StrAppend(failure.mutable_finding()->mutable_title(), ", ", condition);
  return failure;
}

// A part that cannot be shrunk: recorded outputs cannot be run again, and the shrinker needs
// bounds.
v1::Failure DescribePart(const BackendInfo& backend, const WrongPart& wrong,
                         const SessionNeeds& needs = {}) {
  return DescribeUnshrunk(wrong.part, {backend, wrong.outcome, wrong.judgement},
                          OperatorsAndModes(wrong.part), needs);
}

// Whether a backend that can be run gives the recorded outputs, as far as they were written down.
bool Repeats(const Case& c, const Opinion& recorded, const Opinion& other) {
  if (other.judgement.verdict != recorded.judgement.verdict || &other == &recorded ||
      other.outcome.outputs.size() != c.outputs.size()) {
    return false;
  }
  const std::vector<Bounded> outputs(other.outcome.outputs.begin(), other.outcome.outputs.end());
  const Tolerance tolerance = {std::max(c.recorded_tolerance.absolute, 1e-6),
                               std::max(c.recorded_tolerance.relative, 1e-4)};
  return Compare(c, outputs, recorded.outcome.outputs, tolerance).verdict == Verdict::kPass;
}

class Submission {
 public:
  Submission(State& state, BackendPool& pool, std::vector<Backend*> backends)
      : state_(state),
        pool_(pool),
        reducer_(std::move(backends), nullptr, EvaluationQuota::Cancelled) {}

  absl::Status Answer(const Oracle& oracle, const Examined& examined,
                      v1::SubmitResponse::Report& report) {
    const Case& c = oracle.subject();
    const Case& plain = oracle.plain();
    const std::vector<Opinion>& opinions = examined.opinions;
    const bool outvoted = !opinions.empty() && opinions.back().backend.name == kReferenceBackend &&
                          IsFailure(opinions.back().judgement.verdict);
    for (const Opinion& opinion : opinions) {
      const size_t index = &opinion - opinions.data();
      auto& answer = *report.add_answers();
      *answer.mutable_judgement() = examined.Message(index, plain, /*with_outputs=*/false);
      if (!IsNotable(opinion.judgement.verdict)) continue;
      answer.set_first_node(answer.judgement().first_node());
      const std::optional<WrongPart>& wrong = examined.wrong[index];
      std::optional<v1::Failure> failure;
      if (outvoted) {
        if (&opinion == &opinions.back()) failure = DescribeOutvoted(plain, opinions);
      } else if (opinion.backend.name == kRecordedBackend) {
        const auto source = std::ranges::find_if(
            opinions, [&](const Opinion& other) { return Repeats(c, opinion, other); });
        if (source == opinions.end()) {
          const std::string& question = opinion.judgement.question;
          failure = wrong ? DescribePart(opinion.backend, *wrong)
                          : DescribeAsItIs(c, opinion.backend, opinion.judgement,
                                           question.empty() ? OperatorsAndModes(c) : question);
        } else {
          absl::StrAppend(answer.mutable_judgement()->mutable_detail(), "; ", source->backend.name,
                          " gives the same");
        }
      } else {
        ABSL_ASSIGN_OR_RETURN(Backend * backend, pool_.Get(opinion.backend.name));
        const SessionNeeds& needs = examined.needs[index];
        std::optional<Oracle> in_session;
        if (needs.any()) in_session = oracle.InSession(needs.session);
        failure =
            Describe(in_session ? *in_session : oracle, opinion, wrong, needs, *backend, answer);
      }
      // Shrinking that was cut short would file a second finding for a known defect.
      if (EvaluationQuota::Cancelled()) break;
      if (!failure) continue;
      const std::optional<size_t> node = opinion.judgement.first_node;
      if (node && !plain.nodes[*node].name.empty()) {
        absl::StrAppend(failure->mutable_finding()->mutable_title(), " (at ",
                        ToUtf8(plain.nodes[*node].name), ")");
      }
      ABSL_RETURN_IF_ERROR(File(*failure, answer));
    }
    return absl::OkStatus();
  }

 private:
  // The failure of a backend that can be run again.
  std::optional<v1::Failure> Describe(const Oracle& oracle, const Opinion& opinion,
                                      const std::optional<WrongPart>& wrong,
                                      const SessionNeeds& needs, Backend& backend,
                                      v1::SubmitResponse::Answer& answer) const {
    const Case& c = oracle.subject();
    const Judgement& judgement = opinion.judgement;
    const bool bounded = judgement.basis != Basis::kEstimate && oracle.status().ok();
    // The shrinker's few runs would miss a rare failure, and a part cannot have other feeds.
    if (needs.flaky || (needs.other_feeds && !bounded)) {
      const std::optional<size_t> node = judgement.first_node;
      return DescribeUnshrunk(c, opinion, node ? oracle.plain().nodes[*node].op : OperatorNames(c),
                              needs);
    }
    if (wrong && !needs.other_feeds && (judgement.basis != Basis::kBounds || !bounded)) {
      return Reduce(*wrong, needs, backend);
    }
    if (judgement.basis == Basis::kEstimate) {
      return DescribeAsItIs(c, opinion.backend, judgement,
                            judgement.question.empty() ? OperatorsAndModes(c) : judgement.question);
    }
    const Suspect suspect = reducer_.Isolate({oracle, judgement}, backend);
    if (suspect.node) answer.set_first_node(ToUtf8(NodeName(oracle.plain(), *suspect.node)));
    return reducer_.Reduce(suspect, backend);
  }

  // Shrinks a part of a large graph further, unless it has bounds that miss its fault.
  std::optional<v1::Failure> Reduce(const WrongPart& wrong, const SessionNeeds& needs,
                                    Backend& backend) const {
    const Oracle oracle(wrong.part);
    if (!oracle.status().ok() && oracle.has_values()) {
      return reducer_.Reduce({oracle, wrong.judgement}, backend);
    }
    const Judgement judgement = oracle.JudgeByBounds(backend.info().precision, wrong.outcome);
    if (judgement.verdict != wrong.judgement.verdict) {
      return DescribePart(backend.info(), wrong, needs);
    }
    return reducer_.Reduce({oracle, judgement}, backend);
  }

  absl::Status File(const v1::Failure& failure, v1::SubmitResponse::Answer& answer) {
    return state_.With([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Filed filed, FileFailure(db, failure, state_.Now()));
      ABSL_ASSIGN_OR_RETURN(*answer.mutable_finding(), ReadFinding(db, filed.id));
      ExpandSmallRecipes(*answer.mutable_finding());
      answer.set_is_new(filed.is_new && !filed.regressed);
      return absl::OkStatus();
    });
  }

  State& state_;
  BackendPool& pool_;
  const Reducer reducer_;
};

}  // namespace

absl::Status Submit(State& state, BackendPool& pool, const v1::SubmitRequest& request,
                    const CaseSource& cases, Tally& tally, v1::SubmitResponse& response) {
  ExaminationRequest how{.backends = {request.backends().begin(), request.backends().end()},
                         .sessions = request.sessions()};
  ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> backends, pool.Select(how.backends));
  Submission submission(state, pool, std::move(backends));
  ABSL_ASSIGN_OR_RETURN(how.recorded, FromProto(request.recorded_precision()));
  const auto answer = [&](const absl::StatusOr<Oracle>& oracle,
                          const Examined& examined) -> absl::Status {
    v1::SubmitResponse::Report& report = *response.add_reports();
    tally.Count(oracle.status());
    if (oracle.ok()) {
      ABSL_RETURN_IF_ERROR(submission.Answer(*oracle, examined, report));
    } else {
      *report.add_answers()->mutable_judgement() = InvalidCase(oracle.status());
    }
    return tally.Add(report);
  };
  ABSL_RETURN_IF_ERROR(ExamineCases(pool, how, cases, answer));
  return tally.status();
}

}  // namespace opdiff
