#include "service/submit.h"

#include <algorithm>

#include "backends/local.h"
#include "checker/compare.h"
#include "fuzzers/triage/reducer.h"
#include "fuzzers/triage/subgraph.h"
#include "ops/allowance.h"
#include "service/filing.h"
#include "service/findings.h"
#include "service/screening.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

using Answer = v1::SubmitResponse::Answer;

// Recorded outputs cannot be run again, so all that can go is what the earliest wrong one does not
// depend on. A model that also records its intermediate values thus gives its first wrong node.
v1::Failure DescribeRecorded(const Oracle& oracle, const Opinion& opinion, Answer& answer) {
  const Case& c = oracle.subject();
  for (size_t i = 0; i < c.nodes.size() && oracle.status().ok(); ++i) {
    for (size_t k = 0; k < c.outputs.size(); ++k) {
      const Output& output = c.outputs[k];
      if (std::ranges::count(c.nodes[i].outputs, output.name) == 0) continue;
      const Judgement judgement = Compare(Case{.outputs = {output}}, {&oracle.expected()[k], 1},
                                          {&*output.recorded, 1}, c.recorded_tolerance);
      if (judgement.verdict == Verdict::kPass) continue;
      Case part = Subgraph(c, oracle.values(), Ancestors(c, output.name));
      part.outputs = {output};
      part.recorded_tolerance = c.recorded_tolerance;
      answer.set_first_node(NodePlace(c, i));
      const bool disputed = opinion.judgement.verdict == Verdict::kDisputed;
      v1::Explanation explanation;
      const Opinion sliced{opinion.backend,
                           {.outputs = {*output.recorded}},
                           disputed ? opinion.judgement : judgement};
      *explanation.add_opinions() = ToProto(sliced, part);
      return DescribeAsItIs(part, opinion.backend, sliced.judgement,
                            disputed ? opinion.judgement.question : OperatorNames(part),
                            explanation);
    }
  }
  return DescribeAsItIs(c, opinion.backend, opinion.judgement, OperatorNames(c));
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
      : state_(state), pool_(pool), reducer_(std::move(backends), nullptr, Allowance::Cancelled) {}

  absl::Status Answer(const Oracle& oracle, const std::vector<Opinion>& opinions,
                      v1::SubmitResponse::Report& report) {
    const Case& c = oracle.subject();
    const bool outvoted = !opinions.empty() && opinions.back().backend.name == kReferenceBackend &&
                          IsFailure(opinions.back().judgement.verdict);
    for (const Opinion& opinion : opinions) {
      auto& answer = *report.add_answers();
      *answer.mutable_judgement() = ToProto(opinion, c, /*with_outputs=*/false);
      if (!IsNotable(opinion.judgement.verdict)) continue;
      std::optional<v1::Failure> failure;
      if (outvoted) {
        if (&opinion == &opinions.back()) failure = DescribeOutvoted(c, opinions);
      } else if (opinion.backend.name == kRecordedBackend) {
        const auto source = std::ranges::find_if(
            opinions, [&](const Opinion& other) { return Repeats(c, opinion, other); });
        if (source == opinions.end()) {
          failure = DescribeRecorded(oracle, opinion, answer);
        } else {
          absl::StrAppend(answer.mutable_judgement()->mutable_detail(), "; ", source->backend.name,
                          " gives the same");
        }
      } else {
        ABSL_ASSIGN_OR_RETURN(Backend * backend, pool_.Get(opinion.backend.name));
        const Suspect suspect = reducer_.Isolate({oracle, opinion.judgement}, *backend);
        if (suspect.node) answer.set_first_node(NodePlace(c, *suspect.node));
        failure = reducer_.Reduce(suspect, *backend);
      }
      // Shrinking that was cut short would file a second finding for a known defect.
      if (Allowance::Cancelled()) break;
      if (failure) ABSL_RETURN_IF_ERROR(File(*failure, answer));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status File(const v1::Failure& failure, v1::SubmitResponse::Answer& answer) {
    return state_.With([&](Database& db) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Filed filed, FileFailure(db, failure, state_.Now()));
      ABSL_ASSIGN_OR_RETURN(*answer.mutable_finding(), ReadFinding(db, filed.id));
      answer.set_is_new(filed.is_new && !filed.regressed);
      return absl::OkStatus();
    });
  }

  State& state_;
  BackendPool& pool_;
  const Reducer reducer_;
};

}  // namespace

absl::Status Submit(State& state, BackendPool& pool, const v1::SubmitRequest& request, Tally& tally,
                    v1::SubmitResponse& response) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> backends,
                        pool.Select({request.backends().begin(), request.backends().end()}));
  Submission submission(state, pool, std::move(backends));
  for (const v1::Case& message : request.cases()) {
    v1::SubmitResponse::Report& report = *response.add_reports();
    const absl::StatusOr<Oracle> oracle = Admit(message);
    tally.Count(oracle.status());
    if (oracle.ok()) {
      ABSL_ASSIGN_OR_RETURN(const auto opinions,
                            ConsultPool(pool, request.backends(), {&*oracle, 1}));
      ABSL_RETURN_IF_ERROR(submission.Answer(*oracle, opinions[0], report));
    } else {
      *report.add_answers()->mutable_judgement() = InvalidCase(oracle.status());
    }
    ABSL_RETURN_IF_ERROR(tally.Add(report));
  }
  return tally.status();
}

}  // namespace opdiff
