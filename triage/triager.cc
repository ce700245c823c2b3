#include "triage/triager.h"

#include <bit>

#include "fuzzers/generate/model_parts.h"
#include "ops/control/operators.h"
#include "triage/group/error_signature.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// The share of a campaign's time that may go on shrinking failures that fit a known trigger.
constexpr double kSamplingShare = 0.08;

// What a failure costs, in cases that could have been run in its place.
double Cost(v1::Verdict verdict) {
  return verdict == v1::VERDICT_TIMEOUT ? 20000 : verdict == v1::VERDICT_CRASH ? 500 : 3;
}

}  // namespace

void Triager::Learn(v1::KnownTrigger trigger) {
  const std::string bytes = trigger.SerializeAsString();
  for (const Known& known : known_) {
    if (known.message.finding_id() == trigger.finding_id() &&
        known.message.SerializeAsString() == bytes)
      return;
  }
  if (!trigger.trigger().nodes().empty()) {
    by_operator_[trigger.trigger().nodes(0).op()].push_back(known_.size());
  }
  if (trigger.trigger().any_case()) reducer_.Doubt(trigger.backend_family());
  known_.push_back({std::move(trigger)});
}

bool Triager::Avoids(const Oracle& oracle) {
  TriggerMatcher matcher(oracle);
  std::vector<Known*> fitting;
  double cost = 0;
  std::set<size_t> candidates;
  for (const Node* node : WithNestedNodes(oracle.subject().nodes)) {
    const auto found = by_operator_.find(node->op);
    if (found != by_operator_.end()) candidates.insert(found->second.begin(), found->second.end());
  }
  for (const size_t index : candidates) {
    Known& known = known_[index];
    if (!matcher.Fits(known.message.trigger())) continue;
    fitting.push_back(&known);
    const double failing =
        static_cast<double>(known.hits + 1) / static_cast<double>(known.runs + 1);
    cost = std::max(cost, std::min(failing, 1.0) * Cost(known.message.verdict()));
  }
  if (fitting.empty()) return false;
  if (!rng_.Chance(1 / (1 + cost))) return true;
  for (Known* known : fitting) ++known->runs;
  return false;
}

Triager::Known* Triager::Match(const Suspect& suspect, const BackendInfo& backend) {
  if (!suspect.oracle.has_values()) return nullptr;
  TriggerMatcher matcher(suspect.oracle);
  const std::string signature = ErrorSignature(suspect.oracle.subject(), suspect.judgement);
  const auto verdict = static_cast<v1::Verdict>(suspect.judgement.verdict);
  Known* best = nullptr;
  for (Known& known : known_) {
    const v1::Trigger& trigger = known.message.trigger();
    if (known.message.backend_family() != backend.family || known.message.verdict() != verdict ||
        !matcher.IsExplainedBy(trigger, verdict, signature, !IsFatal(suspect.judgement.verdict))) {
      continue;
    }
    if (best == nullptr || trigger.ByteSizeLong() > best->message.trigger().ByteSizeLong())
      best = &known;
  }
  return best;
}

bool Triager::MaySample() const {
  return sampling_time_ < (absl::Now() - start_ + absl::Seconds(10)) * kSamplingShare;
}

bool Triager::NoteSampled(Known& known, const Suspect& suspect) {
  // A gross error among slight ones is new, whatever its traits, and so is the first large case.
  const std::string size = suspect.judgement.slight ? "slight " : "gross ";
  if (IsLarge(suspect.oracle)) return known.sampled.insert(size + "large").second;
  bool novel = known.sampled.insert(size).second;
  TriggerMatcher matcher(suspect.oracle);
  for (size_t i = 0; i < suspect.oracle.subject().nodes.size(); ++i) {
    for (const auto& [key, trait] : matcher.TraitsAt(i)) {
      if (trait.defining) novel |= known.sampled.insert(size + key + trait.value).second;
    }
  }
  return novel;
}

bool Triager::WantsSample(Known& known, const Suspect& suspect) {
  const v1::KnownTrigger& message = known.message;
  if (MessageTellsCause(message.verdict(), message.trigger()) || !MaySample()) return false;
  const bool novel = NoteSampled(known, suspect);
  // Each large case is slow to shrink.
  if (IsLarge(suspect.oracle)) return novel;
  const bool due = known.hits >= 3 && std::has_single_bit(static_cast<uint64_t>(known.hits + 1));
  return due || (novel && !IsFatal(suspect.judgement.verdict));
}

// Only a lone node is sure to fail for itself. But isolating a crash or a hang would repeat it.
Triager::Known* Triager::MatchUnisolated(const Suspect& suspect, const BackendInfo& backend) {
  const Case& c = suspect.oracle.subject();
  const bool alone = c.nodes.size() == 1 && !HasControlFlow(c);
  return alone || IsFatal(suspect.judgement.verdict) ? Match(suspect, backend) : nullptr;
}

void Triager::Add(const Oracle& oracle, const Judgement& judgement, Backend& backend,
                  const std::vector<std::string>& alike) {
  const Suspect suspect{oracle, judgement};
  if (Known* known = MatchUnisolated(suspect, backend.info()))
    return Hit(*known, suspect, backend, alike);
  queue_.Push(oracle.subject(), judgement, backend, "", alike);
}

void Triager::Blame(const v1::KnownTrigger& known, const Case& c,
                    const std::vector<std::string>& backends) {
  if (known.trigger().any_case()) return;
  std::set<std::string> ops;
  for (const Node* node : WithNestedNodes(c.nodes)) ops.insert(node->op);
  std::set<std::string> guilty;
  for (const v1::Trigger::Node& node : known.trigger().nodes()) {
    const std::string op = node.op().substr(node.op().rfind('.') + 1);
    if (ops.contains(op)) guilty.insert(op);
  }
  // A message has matched it, and does not say which of a graph's operators gave it.
  if (guilty.empty() && ops.size() == 1) guilty = ops;
  for (const std::string& op : guilty) {
    for (const std::string& backend : backends) ++blames_[{known.finding_id(), op, backend}];
  }
}

std::vector<v1::Blame> Triager::TakeBlames() {
  std::vector<v1::Blame> all;
  for (const auto& [key, cases] : std::exchange(blames_, {})) {
    v1::Blame& blame = all.emplace_back();
    blame.set_finding_id(key[0]);
    blame.set_op(key[1]);
    blame.set_backend(key[2]);
    blame.set_cases(cases);
  }
  return all;
}

void Triager::Hit(Known& known, const Suspect& suspect, Backend& backend,
                  const std::vector<std::string>& alike) {
  const std::string& id = known.message.finding_id();
  // A finding of an earlier campaign has not been tried on this one's versions.
  const bool untried = reducer_.HasOtherVersions(backend.info()) && tried_.insert(id).second;
  const bool sample = WantsSample(known, suspect) || untried;
  ++known.hits;
  if (IsUsersCase(suspect.oracle.subject().name)) met_by_models_.insert(id);
  const Case& c = suspect.oracle.subject();
  if (sample && queue_.Push(c, suspect.judgement, backend, id, alike)) return;
  ++hits_[id];
  Blame(known.message, c, {backend.info().name});
  Blame(known.message, c, alike);
}

const Backend* Triager::WorkOnNext() {
  const WaitingFailure next = queue_.Pop();
  Backend& backend = *next.backend;
  absl::StatusOr<Case> c = FromProto(next.message);
  if (!c.ok()) return &backend;
  Suspect suspect{Oracle(*std::move(c)), next.judgement};
  const bool by_model = IsUsersCase(next.message.name());
  if (next.sample_of.empty()) {
    const auto noise = std::ranges::find_if(known_, [&](const Known& one) {
      return one.message.trigger().any_case() &&
             one.message.backend_family() == backend.info().family &&
             one.message.verdict() == static_cast<v1::Verdict>(next.judgement.verdict);
    });
    if (noise != known_.end() && !reducer_.Repeats(suspect, backend)) {
      ++hits_[noise->message.finding_id()];
      return &backend;
    }
    Known* known = MatchUnisolated(suspect, backend.info());
    if (known == nullptr) {
      suspect = reducer_.Isolate(std::move(suspect), backend);
      known = Match(suspect, backend.info());
    }
    if (known != nullptr) {
      if (by_model) met_by_models_.insert(known->message.finding_id());
      Hit(*known, suspect, backend, next.alike);
      return &backend;
    }
  }
  ReduceAndFile(suspect, next, by_model);
  return &backend;
}

std::vector<WaitingFailure> Triager::TakeWaiting() {
  std::vector<WaitingFailure> unknown;
  while (!queue_.empty()) {
    WaitingFailure next = queue_.Pop();
    if (next.sample_of.empty()) {
      unknown.push_back(std::move(next));
    } else {
      ++hits_[next.sample_of];
    }
  }
  return unknown;
}

void Triager::ReduceAndFile(const Suspect& suspect, const WaitingFailure& waiting, bool by_model) {
  Backend& backend = *waiting.backend;
  const std::string& sample_of = waiting.sample_of;
  const bool sample = !sample_of.empty();
  const absl::Time start = absl::Now();
  std::optional<v1::Failure> failure =
      sample && reducer_.cancelled() ? std::nullopt : reducer_.Reduce(suspect, backend);
  queue_.NoteShrunk(suspect.oracle.subject());
  if (sample) sampling_time_ += absl::Now() - start;
  // Half shrunk, a sample could pass for a new finding.
  if (sample && (reducer_.cancelled() || !failure)) {
    ++hits_[sample_of];
    return;
  }
  if (!failure) return;
  failure->set_met_by_model(by_model);
  v1::KnownTrigger learnt;
  learnt.set_finding_id(file_(*failure));
  tried_.insert(learnt.finding_id());
  learnt.set_backend_family(backend.info().family);
  learnt.set_verdict(failure->finding().verdict());
  *learnt.mutable_trigger() = failure->trigger();
  Blame(learnt, suspect.oracle.subject(), waiting.alike);
  const size_t before = known_.size();
  Learn(std::move(learnt));
  if (known_.size() > before && suspect.oracle.has_values()) NoteSampled(known_.back(), suspect);
}

}  // namespace opdiff
