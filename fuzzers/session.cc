#include "fuzzers/session.h"

#include <set>

#include "backends/local.h"

namespace opdiff {
namespace {

// A call to another process costs more than a small case does.
constexpr size_t kBatchSize = 64;

}  // namespace

Session::Session(std::vector<Backend*> backends, Watcher watcher, std::function<bool()> cancelled,
                 Triager::File file)
    : backends_(std::move(backends)),
      watcher_(std::move(watcher)),
      cancelled_(std::move(cancelled)),
      file_(std::move(file)),
      triager_(Reducer(backends_, watcher_, cancelled_), file_) {}

void Session::Add(Oracle oracle) {
  std::vector<Opinion>& opinions = opinions_.emplace_back();
  for (Backend* backend : backends_) {
    opinions.push_back({backend->info()});
    if (!backend->info().in_process) continue;
    watcher_(backend->info().name, &oracle.subject());
    opinions.back().outcome = std::move(backend->Run({&oracle.subject(), 1}, {})[0]);
  }
  watcher_("", nullptr);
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
    Count(waiting_[i], opinions_[i]);
    Triage(waiting_[i], opinions_[i]);
  }
  waiting_.clear();
  opinions_.clear();
}

void Session::Count(const Oracle& oracle, const std::vector<Opinion>& opinions) {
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
  }
}

void Session::Triage(const Oracle& oracle, const std::vector<Opinion>& opinions) {
  if (opinions.back().backend.name == kReferenceBackend &&
      IsFailure(opinions.back().judgement.verdict)) {
    file_(DescribeOutvoted(oracle.subject(), opinions));
    return;
  }
  // Backends of one family that fail alike have one defect.
  std::set<std::pair<std::string, Verdict>> handled;
  for (size_t b = 0; b < backends_.size(); ++b) {
    const Opinion& opinion = opinions[b];
    const Verdict verdict = opinion.judgement.verdict;
    if (IsNotable(verdict) && handled.emplace(opinion.backend.family, verdict).second) {
      triager_.Handle(oracle, opinion.judgement, *backends_[b]);
    }
  }
}

v1::ReportRequest Session::TakeReport() {
  v1::ReportRequest report;
  *report.mutable_counters() = std::exchange(counters_, {});
  for (auto& [key, tally] : std::exchange(tallies_, {})) {
    tally.set_op(key.first);
    tally.set_backend(key.second);
    *report.add_tallies() = std::move(tally);
  }
  for (const auto& [id, count] : triager_.TakeHits()) (*report.mutable_hits())[id] = count;
  return report;
}

}  // namespace opdiff
