#include "service/expected.h"

#include <algorithm>

#include "backends/local.h"
#include "fuzzers/triage/probe.h"
#include "service/screening.h"
#include "wire/messages.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

constexpr int64_t kMaxElements = 4096;

}  // namespace

bool BreaksTheOracle(const v1::Finding& finding) {
  return finding.backend_family() == kReferenceBackend &&
         IsFatal(static_cast<Verdict>(finding.verdict()));
}

void AddExpected(v1::GetFindingResponse& found) {
  if (found.examples().empty() || BreaksTheOracle(found.finding())) return;
  const absl::StatusOr<Oracle> strict = Admit(found.examples(0));
  const absl::StatusOr<Precision> precision = FromProto(found.finding().explanation().precision());
  if (!strict.ok() || !precision.ok()) return;
  const Oracle oracle = strict->Under(*precision);
  if (!oracle.status().ok()) return;
  for (int k = 0; k < std::ssize(oracle.expected()); ++k) {
    const Bounded& bounds = oracle.expected()[k];
    const int64_t count = std::min(bounds.size(), kMaxElements);
    v1::ExpectedOutput& expected = *found.add_expected();
    *expected.mutable_nominal() = ToProto(bounds.nominal(), oracle.subject().outputs[k].name);
    for (int64_t i = 0; i < count; ++i) expected.add_legal(bounds.Describe(i));
    for (const v1::Judgement& opinion : found.finding().explanation().opinions()) {
      if (k >= opinion.outputs_size()) continue;
      const absl::StatusOr<Tensor> actual = FromProto(opinion.outputs(k));
      if (!actual.ok() || actual->type() != bounds.nominal().type()) continue;
      v1::ExpectedOutput::Wrong& wrong = *expected.add_wrong();
      wrong.set_backend(opinion.backend());
      // Recorded outputs may pass by their tolerance, outside the bounds.
      if (opinion.verdict() == v1::VERDICT_PASS) continue;
      for (int64_t i = 0; i < count; ++i) {
        if (!bounds.Accepts(i, *actual)) wrong.add_elements(i);
      }
    }
  }
}

}  // namespace opdiff
