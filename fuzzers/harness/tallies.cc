#include "fuzzers/harness/tallies.h"

#include <set>

#include "triage/shrink/probe.h"

namespace opdiff {

void Tallies::Add(const Oracle& oracle, absl::Span<const Opinion> opinions) {
  counters_.set_cases(counters_.cases() + 1);
  // One large case would outweigh thousands of small ones in the share that is decisive.
  if (!IsLarge(oracle)) {
    const Decisiveness count = oracle.CountDecisive();
    counters_.set_output_elements(counters_.output_elements() + count.elements);
    counters_.set_decisive_elements(counters_.decisive_elements() + count.decisive);
  }

  std::set<std::string> ops;
  for (const Node* node : WithNestedNodes(oracle.subject().nodes)) ops.insert(node->op);
  for (const Opinion& opinion : opinions) {
    if (opinion.outcome.kind == Outcome::Kind::kUnavailable) continue;
    const Verdict verdict = opinion.judgement.verdict;
    for (const std::string& op : ops) {
      v1::Tally& tally = tallies_[{op, opinion.backend.name}];
      tally.set_cases(tally.cases() + 1);
      tally.set_unsupported(tally.unsupported() + (verdict == Verdict::kUnsupported ? 1 : 0));
      tally.set_failing(tally.failing() + (IsFailure(verdict) ? 1 : 0));
    }
  }
}

v1::ReportRequest Tallies::Take() {
  v1::ReportRequest report;
  *report.mutable_counters() = std::exchange(counters_, {});
  for (auto& [key, tally] : std::exchange(tallies_, {})) {
    tally.set_op(key.first);
    tally.set_backend(key.second);
    *report.add_tallies() = std::move(tally);
  }
  return report;
}

}  // namespace opdiff
