#include "testing/legal/survey.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backends/highway/backend.h"
#include "testing/legal/backends.h"

namespace opdiff::legal {
namespace {

constexpr int kGraphNodes = 5;
constexpr size_t kParents = 256;
constexpr double kFreshShare = 0.4;
constexpr double kCrossShare = 0.1;
constexpr size_t kOperatorsListed = 10;

void Accumulate(Decisiveness& total, const Decisiveness& count) {
  total.elements += count.elements;
  total.decisive += count.decisive;
}

std::string ShareLine(std::string_view name, const Decisiveness& count) {
  return absl::StrFormat("  %-24s %6.2f%% of %d\n", name, 100 * Share(count), count.elements);
}

}  // namespace

CaseStream::CaseStream(const std::vector<const Operator*>& ops, uint64_t seed)
    : rng_(seed), singles_{Generator(ops, 1)}, graphs_{Generator(ops, kGraphNodes)} {}

Case CaseStream::Draw(const Kind& kind) {
  const Generator& generator = kind.generator;
  if (kind.parents.empty() || rng_.Chance(kFreshShare)) return generator.Fresh(rng_).subject();
  const Oracle parent(rng_.Pick(kind.parents));
  if (!rng_.Chance(kCrossShare)) return generator.Mutate(parent, rng_).subject();
  return generator.Cross(parent, Oracle(rng_.Pick(kind.parents)), rng_).subject();
}

Case CaseStream::Next() {
  Kind& kind = graph_next_ ? graphs_ : singles_;
  Case c = Draw(kind);
  while ((c.nodes.size() > 1) != graph_next_) {
    c = kind.generator.Graph(graph_next_ ? static_cast<int>(rng_.Between(2, kGraphNodes)) : 1, rng_)
            .subject();
  }
  if (kind.parents.size() < kParents) {
    kind.parents.push_back(c);
  } else {
    kind.parents[rng_.Below(kParents)] = c;
  }
  graph_next_ = !graph_next_;
  return c;
}

std::vector<std::unique_ptr<Backend>> MakeCorrectBackends() {
  std::vector<std::unique_ptr<Backend>> backends;
  for (const std::string& name : HighwayTargetNames()) {
    backends.push_back(*MakeHighwayBackend(name));
  }
  std::ranges::move(MakeLegalBackends(), std::back_inserter(backends));
  return backends;
}

double Share(const Decisiveness& count) {
  return static_cast<double>(count.decisive) /
         static_cast<double>(std::max<int64_t>(count.elements, 1));
}

Survey::Survey(std::vector<std::unique_ptr<Backend>> backends, Judges judges)
    : backends_(std::move(backends)), judges_(judges) {
  for (const auto& backend : backends_) tallies_.push_back({backend->info().name});
}

std::vector<Alarm> Survey::Add(const Case& c) {
  const Oracle oracle(c);
  ++cases_by_nodes_[c.nodes.size()];
  if (c.nodes.size() == 1) {
    const Decisiveness count = oracle.CountDecisive();
    Accumulate(single_nodes_, count);
    Accumulate(by_operator_[QualifiedName(c.nodes[0].domain, c.nodes[0].op)], count);
  } else if (c.nodes.size() == kGraphNodes) {
    Accumulate(five_nodes_, oracle.CountDecisive());
  }

  std::vector<Alarm> alarms;
  Outcome first;
  Judgement of_first;
  for (size_t i = 0; i < backends_.size(); ++i) {
    Tally& tally = tallies_[i];
    const Outcome outcome = std::move(backends_[i]->Run({&c, 1}, {})[0]);
    const Precision& precision = backends_[i]->info().precision;
    const bool strict = precision == Precision{};
    if (!strict) Accumulate(tally.decisive, oracle.Under(precision).CountDecisive());
    const auto judge = [&](const Precision& under) {
      return judges_ == Judges::kBoth ? oracle.JudgeUnder(under, outcome)
                                      : oracle.JudgeByBounds(under, outcome);
    };
    if (i == 0) {
      first = outcome;
      of_first = judge({});
    }
    const bool same = outcome.kind == first.kind && outcome.outputs == first.outputs;
    const Judgement judgement = same && strict ? of_first : judge(precision);
    if (!same) ++tally.different;
    if (judgement.verdict == Verdict::kPass) {
      ++tally.passed;
    } else if (judgement.verdict == Verdict::kDisputed) {
      ++tally.disputed;
    } else if (IsFailure(judgement.verdict)) {
      ++tally.alarms;
      alarms.push_back({tally.backend, judgement});
    } else {
      ++tally.skipped;
    }
  }
  return alarms;
}

std::string Survey::Report() const {
  std::string report =
      absl::StrFormat("Cases by number of nodes: %s\n\n%-18s %12s %9s %9s %9s %11s\n",
                      absl::StrJoin(cases_by_nodes_, ", ", absl::PairFormatter(": ")), "Backend",
                      "False alarms", "Passed", "Disputed", "Skipped", "Other bits");
  for (const Tally& tally : tallies_) {
    absl::StrAppendFormat(&report, "%-18s %12d %9d %9d %9d %11d\n", tally.backend, tally.alarms,
                          tally.passed, tally.disputed, tally.skipped, tally.different);
  }
  absl::StrAppend(&report, "\nDecisive output elements\n", ShareLine("Single nodes", single_nodes_),
                  ShareLine("Five-node graphs", five_nodes_));
  for (const Tally& tally : tallies_) {
    if (tally.decisive.elements > 0) report += ShareLine(tally.backend, tally.decisive);
  }
  report += "\nThe least decisive single nodes\n";
  std::vector<std::pair<std::string, Decisiveness>> ranked(by_operator_.begin(),
                                                           by_operator_.end());
  std::erase_if(ranked, [](const auto& entry) { return entry.second.elements == 0; });
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return Share(entry.second); });
  ranked.resize(std::min(ranked.size(), kOperatorsListed));
  for (const auto& [name, count] : ranked) report += ShareLine(name, count);
  return report;
}

}  // namespace opdiff::legal
