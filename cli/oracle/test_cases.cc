#include "cli/oracle/test_cases.h"

#include "fuzzers/generate/enlarge.h"
#include "ops/evaluate.h"
#include "service/devices/assignments.h"
#include "triage/shrink/shrink.h"
#include "wire/messages.h"

namespace opdiff::cli {
namespace {

constexpr int kLargeEvery = 5;
// The first of kSizeClasses, which a kernel in plain NumPy still runs at once.
constexpr int kTestedSizeClasses = 3;
constexpr int kGrowthAttempts = 20;
constexpr absl::Duration kShrinkTime = absl::Seconds(10);

// Unlike a device's, it may be of any size.
absl::StatusOr<v1::Assignment> AssignmentOf(const Description& test, const Case& c) {
  v1::Assignment assignment;
  ABSL_ASSIGN_OR_RETURN(*assignment.mutable_model(), test.Export(c));
  *assignment.mutable_case_() = ToProto(c);
  return assignment;
}

// Leaves the assignment as it is if its operator cannot grow.
absl::Status Enlarge(const Description& test, const SizeClass& size, Rng& rng,
                     v1::Assignment& assignment) {
  ABSL_ASSIGN_OR_RETURN(Case small, FromProto(assignment.case_()));
  const Oracle oracle(std::move(small));
  if (!oracle.has_values()) return absl::OkStatus();
  const Plan plan = PlanOf(oracle.subject(), oracle.values());
  const std::vector<Growth> growths = GrowthsOf(plan, size);
  for (int attempt = 0; attempt < kGrowthAttempts && !growths.empty(); ++attempt) {
    const Growth& growth = rng.Pick(growths);
    Plan grown = plan;
    growth.apply(grown, rng);
    const std::optional<LargeCase> large =
        BuildLarge(std::move(grown), 2 * growth.most_cost * static_cast<double>(size.most()), rng);
    if (!large || LeafElements(large->value) <= LeafElements(oracle.subject())) continue;
    absl::StatusOr<v1::Assignment> enlarged = AssignmentOf(test, large->value);
    if (!enlarged.ok() || !Oracle(large->value).has_values()) continue;
    assignment = *std::move(enlarged);
    break;
  }
  return absl::OkStatus();
}

// Has the shrinker take the test for a backend, which is right wherever the test passes.
class TestAsBackend final : public Backend {
 public:
  TestAsBackend(const Description& test, const RunTest& run) : test_(test), run_(run) {}

  const BackendInfo& info() const override { return test_.info(); }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& /*options*/) override {
    std::vector<Outcome> outcomes;
    for (const Case& c : cases) outcomes.push_back(RunCase(c));
    return outcomes;
  }

 private:
  Outcome RunCase(const Case& c) const {
    const absl::StatusOr<v1::Assignment> assignment = AssignmentOf(test_, c);
    absl::StatusOr<std::vector<Tensor>> right = Interpret(c, RunReference);
    if (!assignment.ok() || !right.ok() || c.nodes.size() != 1) {
      return {.kind = Outcome::Kind::kUnsupported};
    }
    const v1::CaseResult result = run_(*assignment);
    if (result.kind() == v1::CaseResult::KIND_OUTPUTS) return {.outputs = *std::move(right)};
    const bool failed = result.kind() == v1::CaseResult::KIND_REJECTED;
    return {.kind = failed ? Outcome::Kind::kRejected : Outcome::Kind::kUnsupported,
            .detail = result.message()};
  }

  const Description& test_;
  const RunTest& run_;
};

}  // namespace

absl::StatusOr<v1::GenerateResponse> GenerateTestCases(const v1::GenerateRequest& request,
                                                       bool large) {
  v1::GenerateResponse all;
  ABSL_RETURN_IF_ERROR(GenerateAssignments(
      request, [] { return false; },
      [&](const v1::GenerateResponse& some) {
        all.MergeFrom(some);
        return true;
      }));
  ABSL_ASSIGN_OR_RETURN(const Description test, Description::Read("test", request.backend()));
  Rng rng(request.seed());
  for (int i = kLargeEvery - 1; large && i < all.assignments_size(); i += kLargeEvery) {
    const SizeClass& size = kSizeClasses[i / kLargeEvery % kTestedSizeClasses];
    ABSL_RETURN_IF_ERROR(Enlarge(test, size, rng, *all.mutable_assignments(i)));
  }
  return all;
}

absl::StatusOr<v1::Assignment> ShrinkTestCase(const v1::SubmitResultsRequest& request,
                                              const RunTest& run) {
  if (request.results_size() != 1) return Invalid("expected one case to shrink");
  ABSL_ASSIGN_OR_RETURN(const Description test, Description::Read("test", request.backend()));
  ABSL_ASSIGN_OR_RETURN(Case c, FromProto(request.results(0).case_()));
  Oracle failing(std::move(c));
  if (!failing.has_values()) return AssignmentOf(test, failing.subject());
  TestAsBackend backend(test, run);
  const Judgement failure = JudgeFailure(
      {.kind = Outcome::Kind::kRejected, .detail = request.results(0).result().message()});
  Probe probe(backend, failing.subject(), failure, nullptr, [] { return false; });
  probe.Allow(kShrinkTime);
  return AssignmentOf(test, Shrink(std::move(failing), probe).oracle.subject());
}

}  // namespace opdiff::cli
