#include "triage/reducer.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>

#include "backends/local.h"
#include "backends/names.h"
#include "backends/registry.h"
#include "core/first_named.h"
#include "fuzzers/generate/plan.h"
#include "ops/control/operators.h"
#include "ops/lowering.h"
#include "triage/explain/conviction.h"
#include "triage/explain/describe.h"
#include "triage/explain/explain.h"
#include "triage/explain/memory.h"
#include "triage/explain/origin.h"
#include "triage/explain/traits.h"
#include "triage/explain/value_signature.h"
#include "triage/explain/versions.h"
#include "triage/group/error_signature.h"
#include "triage/group/trigger.h"
#include "triage/noise.h"
#include "triage/shrink/control_flow.h"
#include "triage/shrink/sessions.h"
#include "triage/shrink/subgraph.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr absl::Duration kShrinkTime = absl::Seconds(60);
constexpr absl::Duration kExplainTime = absl::Seconds(20);

// Nodes of a large graph that are tried alone in one batch.
constexpr size_t kNodesAtOnce = 16;

Case WithShapeOfResult(Case c) {
  const std::string result = c.outputs[0].name;
  c.opsets.try_emplace(kOnnxDomain, kUsualOpset);
  c.nodes.push_back({kOnnxDomain, "Shape", {result}, {result + "/shape"}});
  c.outputs[0].name += "/shape";
  return c;
}

// The node that makes a case invalid, alone, and the valid graph before it.
std::pair<Case, Case> SplitAtBrokenNode(const Case& c) {
  Evaluator values;
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) values.Define(leaf.name, leaf.tensor);
  }
  std::vector<bool> before(c.nodes.size());
  size_t i = 0;
  while (values.Run(c.nodes[i], c.opsets.at(c.nodes[i].domain)).ok()) before[i++] = true;
  return {Alone(c, values, i), Subgraph(c, values, before)};
}

// The rule that an invalid case breaks. Operators of a family share the code that should check it.
std::string BrokenRule(const Oracle& oracle) {
  const Case& c = oracle.subject();
  // A rule is the same wherever its node stands.
  if (HasControlFlow(c)) {
    const Oracle plain(WithoutControlFlow(oracle).value_or(c));
    if (!HasControlFlow(plain.subject()) && absl::IsInvalidArgument(plain.status()))
      return BrokenRule(plain);
  }
  const std::string_view message = oracle.status().message();
  const Operator* op = FindOperator(c.nodes.back().domain, c.nodes.back().op);
  const std::string found(message.substr(0, message.find("; expected")));
  const size_t place = found.find(": ");
  return absl::StrCat(op != nullptr ? op->family : "", ": ",
                      ErrorSignature(c, {Verdict::kAcceptedInvalid, found.substr(place + 2)}));
}

// The graph that an ONNX runtime really gets for an operator of another format.
std::optional<Oracle> AsLowered(const Case& c, const Backend& backend) {
  // If one that runs the operator itself fails on the lowering too, that is as real a failure.
  if (backend.info().in_process || c.nodes[0].domain == kMicrosoftDomain) return std::nullopt;
  absl::StatusOr<Case> lowered =
      Lower(c, [](const Node& node, DType) { return node.domain == kOnnxDomain; });
  if (!lowered.ok() || lowered->nodes == c.nodes) return std::nullopt;
  lowered->session.earlier_feeds.clear();
  lowered->session.symbols.clear();
  Oracle oracle(*std::move(lowered));
  return oracle.has_values() ? std::optional(std::move(oracle)) : std::nullopt;
}

// Two plain operators on the node's first operand, in its session.
std::vector<Oracle> WithPlainOperators(const Case& c) {
  std::vector<Oracle> plain;
  if (c.nodes[0].inputs.empty() || c.nodes[0].op == "Identity") return plain;
  const std::string& x = c.nodes[0].inputs[0];
  for (const Node& node :
       {Node{kOnnxDomain, "Identity", {x}, {"y"}},
        Node{kOnnxDomain, c.nodes[0].op == "Add" ? "Mul" : "Add", {x, x}, {"y"}}}) {
    Case other{.opsets = {{kOnnxDomain, kUsualOpset}},
               .inputs = c.inputs,
               .constants = c.constants,
               .nodes = {node},
               .outputs = {{"y"}}};
    for (auto* leaves : {&other.inputs, &other.constants}) {
      std::erase_if(*leaves, [&](const NamedTensor& leaf) { return leaf.name != x; });
    }
    other.session = CarrySession(c.session, c.inputs, other.inputs);
    if (!plain.emplace_back(std::move(other)).status().ok()) return {};
  }
  return plain;
}

}  // namespace

std::optional<Suspect> Reducer::LookBehindNode(const Suspect& suspect, Backend& backend) const {
  const Case& c = suspect.oracle.subject();
  const Verdict verdict = suspect.judgement.verdict;
  if (c.nodes.empty() || !suspect.oracle.has_values() || !IsFailure(verdict)) return std::nullopt;
  if (std::optional<Oracle> lowered = AsLowered(c, backend)) {
    const Judgement judgement = Ask(backend, {&*lowered, 1}, watcher_)[0].judgement;
    if (IsNotable(judgement.verdict)) return Isolate({*std::move(lowered), judgement}, backend);
  }
  // If plain operators fail on the same operand too, the fault is in no operator.
  std::optional<Suspect> plainest;
  for (Oracle& plain : WithPlainOperators(c)) {
    const Judgement judgement = Ask(backend, {&plain, 1}, watcher_)[0].judgement;
    if (judgement.verdict != verdict) return std::nullopt;
    if (!plainest) plainest = {std::move(plain), judgement};
  }
  return plainest;
}

bool Reducer::Repeats(const Suspect& suspect, Backend& backend) const {
  const auto fails = [&] {
    return Ask(backend, {&suspect.oracle, 1}, watcher_)[0].judgement.verdict ==
           suspect.judgement.verdict;
  };
  const bool once = fails();
  return once && fails();
}

Suspect Reducer::Isolate(Suspect suspect, Backend& backend) const {
  const Case& c = suspect.oracle.subject();
  if (backend.info().name == kRecordedBackend) return suspect;
  if (c.session != Session()) {
    // Most failures need none, and every later trial is quicker without it.
    Oracle plain = suspect.oracle.InSession({});
    const Judgement judgement = Ask(backend, {&plain, 1}, watcher_)[0].judgement;
    if (judgement.verdict == suspect.judgement.verdict) {
      return Isolate({std::move(plain), judgement, suspect.node}, backend);
    }
  }
  if (HasControlFlow(c)) {
    // Most failures in a body are those of its nodes, wherever they are.
    if (std::optional<Case> plain = WithoutControlFlow(suspect.oracle)) {
      Oracle unrolled(*std::move(plain));
      const Judgement judgement = Ask(backend, {&unrolled, 1}, watcher_)[0].judgement;
      if (IsNotable(judgement.verdict)) return Isolate({std::move(unrolled), judgement}, backend);
    }
    if (!suspect.oracle.status().ok()) return suspect;
    for (Oracle& part : StructuralNodesAlone(suspect.oracle)) {
      const Judgement own = Ask(backend, {&part, 1}, watcher_)[0].judgement;
      if (IsFailure(own.verdict)) return {std::move(part), own};
    }
    return suspect;
  }
  if (c.nodes.size() < 2) {
    std::optional<Suspect> behind = LookBehindNode(suspect, backend);
    if (behind) behind->node = suspect.node;
    return behind ? *std::move(behind) : std::move(suspect);
  }
  if (absl::IsInvalidArgument(suspect.oracle.status())) {
    const auto [broken, before] = SplitAtBrokenNode(c);
    for (const Case& part : {broken, before}) {
      if (part.nodes.empty()) continue;
      Oracle oracle(part);
      const Judgement judgement = Ask(backend, {&oracle, 1}, watcher_)[0].judgement;
      if (judgement.verdict == suspect.judgement.verdict)
        return Isolate({std::move(oracle), judgement}, backend);
    }
    return suspect;
  }
  if (!suspect.oracle.has_values()) return suspect;
  const size_t at_once = IsLarge(suspect.oracle) ? 1 : kNodesAtOnce;
  const Verdict verdict = suspect.judgement.verdict;
  std::optional<Suspect> disputed;
  for (size_t first = 0; first < c.nodes.size(); first += at_once) {
    std::vector<Oracle> alone;
    for (size_t i = first; i < std::min(c.nodes.size(), first + at_once); ++i) {
      alone.emplace_back(Alone(c, suspect.oracle.values(), i));
    }
    const std::vector<Opinion> opinions = Ask(backend, alone, watcher_);
    for (size_t i = 0; i < alone.size(); ++i) {
      const Verdict own = opinions[i].judgement.verdict;
      // Only a wrong shape or type explains a crash further on.
      const bool explains =
          own == verdict || !IsFatal(verdict) || opinions[i].judgement.symptom == Symptom::kShape;
      if (!IsNotable(own) || !explains) continue;
      Suspect node{std::move(alone[i]), opinions[i].judgement, first + i};
      if (own != Verdict::kDisputed || verdict == own) return Isolate(std::move(node), backend);
      if (!disputed) disputed = std::move(node);
    }
  }
  // Nothing after a node that is read another way can be held against the backend.
  if (disputed) return *std::move(disputed);

  // An error often follows from something wrong further up: the result of a few nodes together, or
  // the shape that one was given ahead of time.
  for (size_t i = 0; i < c.nodes.size() && verdict == Verdict::kRejected; ++i) {
    const Evaluator& values = suspect.oracle.values();
    const std::array causes = {
        Oracle(Subgraph(c, values, Ancestors(c, FirstNamed(c.nodes[i].outputs)))),
        Oracle(WithShapeOfResult(Alone(c, values, i)))};
    const std::vector<Opinion> opinions = Ask(backend, causes, watcher_);
    for (size_t k = 0; k < causes.size(); ++k) {
      const Judgement& judgement = opinions[k].judgement;
      if (judgement.verdict == Verdict::kMismatch) return {causes[k], judgement, i};
    }
  }
  return suspect;
}

std::optional<Judgement> Reducer::GatherOpinions(const Oracle& oracle, Backend& backend,
                                                 Verdict verdict,
                                                 v1::Explanation& explanation) const {
  std::vector<Backend*> asked = {&backend};
  std::ranges::remove_copy(peers_, std::back_inserter(asked), &backend);
  const bool highway = backend.info().family == kHighwayBackend;
  std::vector<std::unique_ptr<Backend>> own;
  for (const std::string& name : BuiltInBackends()) {
    const bool wanted = highway ? IsHighwayTarget(name) : name == kHighwayBackend;
    const auto named = [&](Backend* one) { return one->info().name == name; };
    if (wanted && std::ranges::none_of(asked, named)) {
      asked.push_back(own.emplace_back(*MakeBackend(name)).get());
    }
  }
  std::optional<Judgement> judgement;
  for (Backend* one : asked) {
    const std::string& name = one->info().name;
    if (name == kRecordedBackend) continue;
    // A hang has been measured in full, and is not worth that wait again.
    const RunOptions options{.patience = verdict == Verdict::kTimeout ? 0.25 : 1};
    const Opinion opinion = Ask(*one, {&oracle, 1}, watcher_, options)[0];
    *explanation.add_opinions() = ToProto(opinion, oracle.plain(), IsWorthKeeping(opinion.outcome));
    if (opinion.judgement.verdict != verdict) continue;
    if (one == &backend && opinion.outcome.rewritten && !IsLarge(oracle)) {
      *explanation.mutable_rewritten_case() = ToProto(*opinion.outcome.rewritten);
    }
    if (one == &backend && verdict != Verdict::kTimeout) judgement = opinion.judgement;
    if (highway && IsHighwayTarget(name)) {
      explanation.add_targets(name.substr(name.find(':') + 1));
    }
  }
  return judgement;
}

bool Reducer::HasOtherVersions(const BackendInfo& backend) const {
  return !OtherVersions(backend, peers_).empty();
}

std::optional<v1::Failure> Reducer::Reduce(const Suspect& suspect, Backend& backend) const {
  std::optional<v1::Failure> failure = ShrinkAndExplain(suspect, backend);
  if (failure) {
    AddOtherVersions(OtherVersions(backend.info(), peers_), suspect.oracle, watcher_, *failure);
  }
  return failure;
}

std::optional<v1::Failure> Reducer::ShrinkAndExplain(const Suspect& suspect,
                                                     Backend& backend) const {
  const Case& c = suspect.oracle.subject();
  const BackendInfo& info = backend.info();
  const Verdict verdict = suspect.judgement.verdict;
  v1::Explanation explanation;
  if (!suspect.oracle.has_values() || c.nodes.empty()) {
    // Without the reference's values there is nothing to regenerate from.
    GatherOpinions(suspect.oracle, backend, verdict, explanation);
    if (!absl::IsInvalidArgument(suspect.oracle.status())) {
      return DescribeAsItIs(c, info, suspect.judgement, "not specified: " + OperatorNames(c),
                            explanation);
    }
    v1::Failure failure =
        DescribeAsItIs(c, info, suspect.judgement, BrokenRule(suspect.oracle), explanation);
    if (IsFatal(verdict)) {
      absl::StrAppend(failure.mutable_finding()->mutable_title(), " on an invalid case: ",
                      ToUtf8(LastClause(suspect.oracle.status().message())));
    }
    return failure;
  }

  Probe probe(backend, c, suspect.judgement, watcher_, cancelled_);
  if (doubted_.contains(info.family)) probe.Doubt();
  Probe::Rate rate = {1, 1};
  if (!IsFatal(verdict)) rate = probe.Measure(suspect.oracle);
  if (rate.failed < rate.runs) {
    if (auto noise = FailsOnAnyCase(backend, c, verdict, rate, watcher_, cancelled_)) return noise;
  }
  if (probe.reliable() && verdict == Verdict::kMismatch &&
      suspect.oracle.plain().nodes.size() > 1) {
    // Only to pin the probe: the shrunk case gets an explanation of its own.
    v1::Explanation unshrunk;
    ExplainOptimization(suspect.oracle, probe, unshrunk);
  }
  Shrunk shrunk{.oracle = suspect.oracle, .finished = false};
  while (probe.reliable()) {
    probe.Allow(kShrinkTime);
    shrunk = Shrink(suspect.oracle, probe);
    const Probe::Rate before = std::exchange(rate, probe.Measure(shrunk.oracle));
    // A backend that is only slow answers the size at which it misses the probe's short timeout.
    if (verdict == Verdict::kTimeout && IsLarge(suspect.oracle) &&
        (!shrunk.finished || rate.failed == 0)) {
      return std::nullopt;
    }
    if (probe.reliable() || shrunk.oracle.subject() == c) break;
    // Shrinking has followed a failure that came by chance.
    shrunk = {.oracle = suspect.oracle, .finished = false};
    rate = probe.Measure(suspect.oracle);
    if (probe.doubts() || !probe.reliable() || before.failed < before.runs) break;
    probe.Doubt();
  }
  explanation.set_runs(rate.runs);
  explanation.set_failed_runs(rate.failed);
  if (rate.failed == 0 && verdict == Verdict::kTimeout) return std::nullopt;
  if (probe.reliable()) return Explain(suspect, shrunk, probe, std::move(explanation));
  if (IsFatal(verdict)) {
    if (auto noise = FailsOnAnyCase(backend, c, verdict, rate, watcher_, cancelled_)) return noise;
  }
  // Too rare to tell a variant that passes from one that was lucky.
  return DescribeAsItIs(c, info, suspect.judgement, "not repeated: " + OperatorOrGraph(c),
                        explanation);
}

v1::Failure Reducer::Explain(const Suspect& suspect, const Shrunk& shrunk, Probe& probe,
                             v1::Explanation explanation) const {
  Backend& backend = probe.backend();
  const Verdict verdict = suspect.judgement.verdict;
  const Case& smallest = shrunk.oracle.subject();
  v1::Trigger trigger = TriggerOf(shrunk.oracle);
  for (v1::Trigger::Node& node : *trigger.mutable_nodes()) {
    google::protobuf::erase_if(*node.mutable_conditions(), [&](const v1::Trigger::Condition& one) {
      return one.key() == kNegativeTrait && !shrunk.needs_negative_values;
    });
  }
  if (shrunk.passing) {
    *explanation.mutable_passing_case() = ToProto(*shrunk.passing);
    explanation.set_passing_change(ToUtf8(shrunk.passing_change));
  }
  for (const std::string& words : UnusualOf(shrunk.oracle)) explanation.add_unusual(ToUtf8(words));
  probe.Allow(kExplainTime);
  probe.Unpin();
  if (verdict == Verdict::kMismatch) {
    const Outcome outcome = probe.Observe(shrunk.oracle);
    if (const auto error = LargestError(shrunk.oracle, outcome))
      explanation.set_largest_error(*error);
    trigger.set_value_signature(ValueSignature(shrunk.oracle, outcome, probe));
  }
  ExplainOptimization(shrunk.oracle, probe, explanation);
  *trigger.mutable_passes() = explanation.passes();
  if (!HasControlFlow(smallest)) ExplainConditions(shrunk.oracle, probe, trigger, explanation);
  const std::optional<Judgement> judgement =
      GatherOpinions(shrunk.oracle, backend, verdict, explanation);
  ExplainMemory(shrunk.oracle, backend, watcher_, explanation);
  ExplainOrigin(shrunk.oracle, judgement.value_or(suspect.judgement), explanation);
  // The stack of a crash is that of the case that is shown.
  trigger.set_message(ToUtf8(judgement && verdict == Verdict::kCrash
                                 ? ErrorSignature(smallest, *judgement)
                                 : ErrorSignature(suspect.oracle.subject(), suspect.judgement)));
  return DescribeFailure(smallest, backend.info(), judgement.value_or(suspect.judgement),
                         std::move(trigger), std::move(explanation), shrunk.finished);
}

}  // namespace opdiff
