#include "checker/examine.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_join.h"
#include "backends/local.h"
#include "checker/cut_out.h"
#include "checker/draws.h"
#include "checker/loose.h"
#include "checker/memory_fault.h"
#include "checker/profile_hint.h"
#include "checker/unspecified.h"
#include "ops/control/operators.h"

namespace opdiff {
namespace {

// With more rounding than this in its outputs, a graph can hide a fault of 1% in one node.
constexpr double kCoarseRounding = 1e-4;
constexpr size_t kListedNodes = 12;

using Values = std::map<std::string, Tensor, std::less<>>;

std::string FirstWrong(const Case& c, size_t node) {
  const std::string name = NodeName(c, node);
  return absl::StrCat("; first wrong ", name.starts_with("node ") ? "" : "node ", name);
}

// The inputs and constants, and the outputs that a backend has shown.
Values KnownValues(const Case& c, const Outcome& outcome) {
  Values values;
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) values[leaf.name] = leaf.tensor;
  }
  for (size_t k = 0; k < std::min(c.outputs.size(), outcome.outputs.size()); ++k) {
    values.emplace(c.outputs[k].name, outcome.outputs[k]);
  }
  return values;
}

// Whether a run that shows more outputs repeats those of the first, to half their digits.
bool BeginsAlike(const Case& c, const Outcome& first, const Outcome& second) {
  const std::vector<Tensor> repeated(second.outputs.begin(),
                                     second.outputs.begin() + std::ssize(c.outputs));
  return Agree(c, first.outputs, repeated);
}

// The nodes between the first wrong value and those before it that were shown to be right.
WrongPart CutAtShownValues(const Case& c, const Opinion& opinion) {
  const Values known = KnownValues(c, opinion.outcome);
  const size_t last = *opinion.judgement.first_node;
  WrongPart wrong{NodesLeadingTo(c, last, [&](const std::string& x) { return known.contains(x); })};
  wrong.part = Cutter(c).Cut(wrong.nodes, [&](const std::string& x) { return known.at(x); });
  std::erase_if(wrong.part.outputs,
                [&](const Output& output) { return !known.contains(output.name); });
  wrong.part.recorded_tolerance = c.recorded_tolerance;
  for (Output& output : wrong.part.outputs) {
    wrong.outcome.outputs.push_back(known.at(output.name));
    if (opinion.backend.name == kRecordedBackend) output.recorded = known.at(output.name);
  }
  wrong.judgement = opinion.judgement;
  return wrong;
}

class Examiner {
 public:
  Examiner(const Oracle& oracle, std::vector<Opinion>& opinions, const Examination& how)
      : oracle_(oracle),
        case_(oracle.plain()),
        opinions_(opinions),
        how_(how),
        parts_(opinions.size()) {}

  std::vector<std::optional<WrongPart>> Run() && {
    if (absl::IsUnimplemented(oracle_.status())) {
      LookAroundUnspecified();
    } else if (!absl::IsInvalidArgument(oracle_.status()) && !FlagsReference(opinions_) &&
               !HasControlFlow(case_)) {
      // A second run without the control flow would say nothing of the first.
      const Case shown = HasControlFlow(oracle_.subject()) ? case_ : WithDrawsShown(case_);
      const std::vector<Opinion> again = LookAtDraws(shown);
      std::vector<size_t> all(opinions_.size());
      std::iota(all.begin(), all.end(), 0);
      RunParts(case_, all, [](size_t node) { return node; });
      for (size_t i = 0; i < again.size(); ++i) {
        const Judgement& judgement = again[i].judgement;
        if (!parts_[i] && judgement.verdict == Verdict::kMismatch && judgement.first_node) {
          NameShownNode(i, shown, again[i]);
        }
      }
    }
    for (size_t i = 0; i < opinions_.size(); ++i) {
      Judgement& judgement = opinions_[i].judgement;
      if (judgement.verdict != Verdict::kMismatch) continue;
      if (!parts_[i] && judgement.first_node) NameShownNode(i, case_, opinions_[i]);
      if (parts_[i]) judgement.detail += ProfileHint(*parts_[i], opinions_[i].backend.precision);
      NameMemoryFault(opinions_[i]);
    }
    return std::move(parts_);
  }

 private:
  // Null for recorded outputs, the reference, and outputs that came from elsewhere.
  Backend* Live(const Opinion& opinion) const {
    const std::string& name = opinion.backend.name;
    if (name == kRecordedBackend || name == kReferenceBackend) return nullptr;
    const auto found =
        std::ranges::find(how_.backends, name, [](Backend* b) { return b->info().name; });
    return found == how_.backends.end() ? nullptr : *found;
  }

  // A case that is too large for bounds is not worth the runs that this takes.
  void NameMemoryFault(Opinion& opinion) const {
    Backend* backend = Live(opinion);
    if (backend == nullptr || !backend->info().fills_memory || !oracle_.status().ok()) return;
    const MemoryFault fault = FindMemoryFault(oracle_, how_.options, [&](const RunOptions& filled) {
      return backend->Run({&oracle_.subject(), 1}, filled)[0];
    });
    if (fault == MemoryFault::kNone) return;
    absl::StrAppend(&opinion.judgement.detail, "; this is ", Name(fault));
  }

  bool NeedsNodes(const Judgement& judgement) const {
    if (judgement.verdict == Verdict::kMismatch) return judgement.symptom != Symptom::kCount;
    // A small case is left to the shrinker, which tells one error from another.
    if (judgement.verdict == Verdict::kRejected || judgement.verdict == Verdict::kCrash) {
      return absl::IsResourceExhausted(oracle_.status());
    }
    if (!judgement.errors) return false;
    return how_.every_node ||
           (judgement.basis == Basis::kEstimate && (judgement.verdict == Verdict::kUnjudged ||
                                                    judgement.errors->rounding > kCoarseRounding));
  }

  // Runs each live backend again on `shown`, the case that also returns its random numbers, so that
  // the nodes after them are judged on those. Returns the opinions of that run, and an empty one
  // for each backend whose first run stands.
  std::vector<Opinion> LookAtDraws(const Case& shown) {
    std::vector<Opinion> again(opinions_.size());
    if (shown.outputs.size() == case_.outputs.size()) return again;
    std::optional<Oracle> oracle;
    for (size_t i = 0; i < opinions_.size(); ++i) {
      Opinion& first = opinions_[i];
      Backend* backend = Live(first);
      const Verdict verdict = first.judgement.verdict;
      if (backend == nullptr || first.outcome.kind != Outcome::Kind::kOutputs ||
          (verdict != Verdict::kPass && verdict != Verdict::kUnjudged)) {
        continue;
      }
      std::vector<Opinion> second = {{first.backend, backend->Run({&shown, 1}, how_.options)[0]}};
      if (second[0].outcome.outputs.size() != shown.outputs.size()) continue;
      if (!oracle) oracle.emplace(shown);
      JudgeAll(*oracle, second);
      first.judgement = second[0].judgement;
      again[i] = std::move(second[0]);
    }
    return again;
  }

  void LookAroundUnspecified() {
    const Case shown = WithDrawsShown(WithUnspecifiedShown(case_));
    std::vector<Opinion> again = opinions_;
    std::vector<Showing> showings;
    for (Opinion& opinion : again) {
      showings.push_back({&case_, &opinion});
      Backend* backend = Live(opinion);
      if (backend == nullptr || opinion.outcome.kind != Outcome::Kind::kOutputs ||
          shown.outputs.size() == case_.outputs.size()) {
        continue;
      }
      Outcome outcome = backend->Run({&shown, 1}, how_.options)[0];
      if (outcome.outputs.size() != shown.outputs.size()) continue;
      // The second run has no control flow, so it speaks for the first only if they agree.
      if (HasControlFlow(oracle_.subject()) && !BeginsAlike(case_, opinion.outcome, outcome))
        continue;
      opinion.outcome = std::move(outcome);
      showings.back().subject = &shown;
    }
    if (std::ranges::count(showings, &shown, &Showing::subject) > 0) {
      JudgeUnspecified(oracle_.status().message(), showings);
    }
    for (size_t i = 0; i < opinions_.size(); ++i) {
      // A fault in the run as it was asked for stands, whatever the second run shows.
      if (IsFailure(opinions_[i].judgement.verdict) && !IsFailure(again[i].judgement.verdict))
        continue;
      opinions_[i].judgement = again[i].judgement;
      const Case& subject = *showings[i].subject;
      const Values known = KnownValues(subject, again[i].outcome);
      const std::vector<size_t> nodes = SpecifiedNodes(known);
      if (nodes.empty() || again[i].outcome.kind != Outcome::Kind::kOutputs) continue;
      RunParts(Cutter(subject).Cut(nodes, [&](const std::string& x) { return known.at(x); }), {i},
               [&](size_t node) { return nodes[node]; });
      const Judgement& judgement = opinions_[i].judgement;
      if (!parts_[i] && judgement.verdict == Verdict::kMismatch && judgement.first_node) {
        NameShownNode(i, subject, again[i]);
      }
    }
  }

  // Those that can be evaluated from the known values.
  std::vector<size_t> SpecifiedNodes(const Values& known) const {
    absl::flat_hash_set<std::string_view> computed = {""};
    std::vector<size_t> nodes;
    for (size_t i = 0; i < case_.nodes.size(); ++i) {
      const Node& node = case_.nodes[i];
      const auto is_there = [&](const std::string& x) {
        return computed.contains(x) || known.contains(x);
      };
      if (!IsSpecified(case_, i) || !std::ranges::all_of(node.inputs, is_there)) continue;
      computed.insert(node.outputs.begin(), node.outputs.end());
      nodes.push_back(i);
    }
    return nodes;
  }

  // Runs parts of `graph` for those of some opinions that need it. `position` gives the place of
  // one of its nodes in the case.
  void RunParts(const Case& graph, absl::Span<const size_t> opinions,
                absl::FunctionRef<size_t(size_t)> position) {
    std::vector<size_t> asked;
    std::vector<Search> searches;
    for (const size_t i : opinions) {
      const Judgement& judgement = opinions_[i].judgement;
      Backend* backend = Live(opinions_[i]);
      if (backend == nullptr || case_.nodes.size() < 2 || !NeedsNodes(judgement)) continue;
      asked.push_back(i);
      searches.push_back(
          {backend, IsFailure(judgement.verdict) ? judgement.verdict : Verdict::kMismatch});
    }
    if (searches.empty()) return;
    SearchNodes(graph, absl::MakeSpan(searches), how_.every_node, how_.options);
    for (size_t k = 0; k < searches.size(); ++k) {
      Search& search = searches[k];
      Judgement& judgement = opinions_[asked[k]].judgement;
      if (!search.wrong && IsFailure(judgement.verdict)) {
        if (std::ranges::count(how_.flaky, search.backend) > 0) continue;
        SearchSubgraphs(graph, search, how_.options);
      }
      for (NodeJudgement& node : search.nodes) node.node = position(node.node);
      MergeNodes(search.nodes, judgement);
      if (search.wrong) {
        for (size_t& node : search.wrong->nodes) node = position(node);
        NameWrongPart(*search.wrong, judgement);
        parts_[asked[k]] = std::move(search.wrong);
      } else if (!IsFailure(judgement.verdict)) {
        const auto right =
            std::ranges::count(search.nodes, Verdict::kPass, &NodeJudgement::verdict);
        absl::StrAppend(&judgement.detail, "; ", right, " of ", case_.nodes.size(),
                        " nodes were run alone and are right");
      }
    }
  }

  // What was found of nodes alone replaces what the outputs said of them.
  static void MergeNodes(const std::vector<NodeJudgement>& alone, Judgement& judgement) {
    std::map<size_t, NodeJudgement> nodes;
    for (const NodeJudgement& node : judgement.nodes) {
      if (node.verdict == Verdict::kUnjudged) nodes[node.node] = node;
    }
    for (const NodeJudgement& node : alone) nodes[node.node] = node;
    judgement.nodes.clear();
    for (const auto& [position, node] : nodes) judgement.nodes.push_back(node);
  }

  void NameWrongPart(const WrongPart& wrong, Judgement& judgement) const {
    if (!IsFailure(judgement.verdict)) {
      judgement.detail = "rounding could hide a fault in the outputs, so each node was run alone";
      judgement.verdict = wrong.judgement.verdict;
      judgement.symptom = wrong.judgement.symptom;
      judgement.basis = wrong.judgement.basis;
      judgement.errors = wrong.judgement.errors;
    }
    judgement.first_node = wrong.nodes[0];
    if (wrong.nodes.size() == 1) {
      absl::StrAppend(&judgement.detail, FirstWrong(case_, wrong.nodes[0]));
      if (judgement.verdict != Verdict::kMismatch) return;
      return absl::StrAppend(&judgement.detail, ", where by itself ", wrong.judgement.detail);
    }
    std::vector<std::string> names;
    for (size_t k = 0; k < std::min(wrong.nodes.size(), kListedNodes); ++k) {
      names.push_back(NodeName(case_, wrong.nodes[k]));
    }
    absl::StrAppend(&judgement.detail,
                    "; each node is right alone, and the smallest wrong subgraph is ",
                    absl::StrJoin(names, " → "), wrong.nodes.size() > names.size() ? " → …" : "");
  }

  void NameShownNode(size_t index, const Case& subject, const Opinion& shown) {
    const WrongPart& wrong = parts_[index].emplace(CutAtShownValues(subject, shown));
    std::string& detail = opinions_[index].judgement.detail;
    if (case_.nodes.size() < 2) return;
    absl::StrAppend(&detail, FirstWrong(case_, wrong.nodes.back()));
    const auto before =
        std::ranges::count_if(wrong.part.nodes,
                              [](const Node& node) { return !node.inputs.empty(); }) -
        1;
    if (before > 0) {
      absl::StrAppend(&detail, ", or one of the ", before,
                      " before it whose values were not given");
    }
  }

  const Oracle& oracle_;
  const Case& case_;
  std::vector<Opinion>& opinions_;
  const Examination& how_;
  std::vector<std::optional<WrongPart>> parts_;
};

}  // namespace

std::vector<std::optional<WrongPart>> Examine(const Oracle& oracle, std::vector<Opinion>& opinions,
                                              const Examination& how) {
  return Examiner(oracle, opinions, how).Run();
}

}  // namespace opdiff
