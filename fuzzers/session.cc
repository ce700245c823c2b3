#include "fuzzers/session.h"

#include <set>

#include "absl/strings/str_join.h"
#include "backends/local.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// A call to another process costs more than a small case does.
constexpr size_t kBatchSize = 64;

}  // namespace

v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement) {
  v1::Failure failure;
  v1::Finding& finding = *failure.mutable_finding();
  finding.set_backend(backend.name);
  finding.set_backend_version(backend.version);
  finding.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
  finding.set_detail(ToUtf8(judgement.detail));
  finding.set_hits(1);
  for (const Node& node : c.nodes) finding.add_ops(node.op);
  finding.set_title(absl::StrCat(backend.name, " ", backend.version, ": ",
                                 absl::StrJoin(finding.ops(), " → "), " ",
                                 Name(judgement.verdict)));
  *failure.mutable_example() = ToProto(c);
  return failure;
}

Session::Session(std::vector<Backend*> backends, std::function<void(std::string_view)> entering)
    : backends_(std::move(backends)), entering_(std::move(entering)) {}

void Session::Add(Oracle oracle) {
  std::vector<Opinion>& opinions = opinions_.emplace_back();
  for (Backend* backend : backends_) {
    opinions.push_back({backend->info()});
    if (!backend->info().in_process) continue;
    entering_(backend->info().name);
    opinions.back().outcome = std::move(backend->Run({&oracle.subject(), 1}, {})[0]);
  }
  entering_("");
  waiting_.push_back(std::move(oracle));
}

bool Session::full() const { return waiting_.size() >= kBatchSize; }

void Session::Flush() {
  std::vector<Case> cases;
  for (const Oracle& oracle : waiting_) cases.push_back(oracle.subject());
  for (size_t b = 0; b < backends_.size() && !cases.empty(); ++b) {
    if (backends_[b]->info().in_process) continue;
    std::vector<Outcome> outcomes = backends_[b]->Run(cases, {});
    for (size_t i = 0; i < cases.size(); ++i) opinions_[i][b].outcome = std::move(outcomes[i]);
  }
  for (size_t i = 0; i < waiting_.size(); ++i) {
    JudgeAll(waiting_[i], opinions_[i]);
    Record(waiting_[i], opinions_[i]);
  }
  waiting_.clear();
  opinions_.clear();
}

void Session::Record(const Oracle& oracle, const std::vector<Opinion>& opinions) {
  const Decisiveness count = oracle.CountDecisive();
  counters_.set_cases(counters_.cases() + 1);
  counters_.set_output_elements(counters_.output_elements() + count.elements);
  counters_.set_decisive_elements(counters_.decisive_elements() + count.decisive);

  std::set<std::string> ops;
  for (const Node& node : oracle.subject().nodes) ops.insert(node.op);
  for (const Opinion& opinion : opinions) {
    const Verdict verdict = opinion.judgement.verdict;
    for (const std::string& op : ops) {
      v1::Tally& tally = tallies_[{op, opinion.backend.name}];
      tally.set_cases(tally.cases() + 1);
      tally.set_unsupported(tally.unsupported() + (verdict == Verdict::kUnsupported ? 1 : 0));
      tally.set_failing(tally.failing() + (IsFailure(verdict) ? 1 : 0));
    }
    if (IsFailure(verdict) || verdict == Verdict::kDisputed)
      RecordFailure(oracle.subject(), opinion);
  }
}

void Session::RecordFailure(const Case& c, const Opinion& opinion) {
  v1::Failure failure = DescribeFailure(c, opinion.backend, opinion.judgement);
  v1::Failure& kept = failures_[failure.finding().title()];
  const int64_t hits = kept.finding().hits() + 1;
  if (hits == 1 || failure.ByteSizeLong() < kept.ByteSizeLong()) kept = std::move(failure);
  kept.mutable_finding()->set_hits(hits);
}

v1::ReportRequest Session::TakeReport() {
  v1::ReportRequest report;
  *report.mutable_counters() = std::exchange(counters_, {});
  for (auto& [key, tally] : std::exchange(tallies_, {})) {
    tally.set_op(key.first);
    tally.set_backend(key.second);
    *report.add_tallies() = std::move(tally);
  }
  for (auto& [key, failure] : std::exchange(failures_, {}))
    *report.add_failures() = std::move(failure);
  return report;
}

}  // namespace opdiff
