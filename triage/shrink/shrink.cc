#include "triage/shrink/shrink.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "fuzzers/generate/extents.h"
#include "ops/control/operators.h"
#include "triage/explain/count_words.h"
#include "triage/explain/traits.h"
#include "triage/shrink/bisect.h"
#include "triage/shrink/complexity.h"
#include "triage/shrink/control_flow.h"
#include "triage/shrink/rebuild.h"
#include "triage/shrink/redraw.h"
#include "triage/shrink/sessions.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// How often shrinking starts again from a case that lacks a condition.
constexpr int kMostRedraws = 4;

// Sizes from this one on are bisected.
constexpr int64_t kLeastBisected = 8;
// In a case with more sizes than this, only equal ones are bisected, together.
constexpr size_t kMostBisectedAlone = 128;

Oracle WithPlainNames(Oracle oracle) {
  if (HasControlFlow(oracle.subject())) return oracle;
  Case renamed = Renamed(oracle.subject());
  return renamed == oracle.subject() ? std::move(oracle) : Oracle(std::move(renamed));
}

bool HasNegativeValues(const Oracle& oracle) {
  return std::ranges::any_of(
      std::views::iota(size_t{0}, oracle.subject().nodes.size()), [&](size_t node) {
        return TraitsOf(oracle.subject(), node, oracle.values()).contains(kNegativeTrait);
      });
}

class Shrinker {
 public:
  Shrinker(Oracle failing, const Probe& probe) : best_{std::move(failing)}, probe_(probe) {
    complexity_ = ComplexityOf(best_.oracle);
  }

  Shrunk Run() && {
    while (Round()) {
    }
    // Where a message tells the cause, the case need not take the same form each time.
    for (int i = 0; i < kMostRedraws && !probe_.message_tells_cause() && !probe_.expired(); ++i) {
      std::optional<Oracle> general = WithoutACondition(best_.oracle, probe_);
      if (!general) break;
      Restart(*std::move(general));
      while (Round()) {
      }
    }
    const bool finished = !probe_.expired();
    std::optional<Oracle> convincing = finished && probe_.verdict() != Verdict::kDisputed
                                           ? MoreConvincing(best_.oracle, probe_)
                                           : std::nullopt;
    if (convincing) {
      const bool had_negative_values = HasNegativeValues(best_.oracle);
      Restart(*std::move(convincing));
      best_.needs_negative_values = had_negative_values;
      only_seeks_pass_ = true;
      Round();
    }
    best_.finished = finished;
    return std::move(best_);
  }

  // All that it can do for a case with control flow.
  Oracle WithSimplestSession() && {
    SimplifySession();
    return std::move(best_.oracle);
  }

 private:
  struct Candidate {
    size_t position;
    std::string change;
    Complexity complexity;
  };

  void Restart(Oracle failing) {
    best_ = {WithPlainNames(std::move(failing))};
    complexity_ = ComplexityOf(best_.oracle);
  }

  // Tries every kind of edit, and returns whether any helped.
  bool Round() {
    if (probe_.expired()) return false;
    best_.passing.reset();
    bool progress = SimplifySession();
    progress |= DropNodes();
    // Every other trial is quicker after this.
    progress |= BisectSizes(kIncidentalElements + 1);
    for (const EditPass pass : kEditPasses) {
      if (pass == ShapeEdits) progress |= BisectSizes(kLeastBisected);
      progress |= Apply(pass);
    }
    return progress;
  }

  // Tries the candidates from `position` on, in batches. Returns that of the first to be adopted.
  std::optional<size_t> Search(
      size_t position, size_t count,
      absl::FunctionRef<std::optional<Oracle>(size_t, std::string&)> make) {
    while (position < count && !probe_.expired() && !(only_seeks_pass_ && best_.passing)) {
      std::vector<Oracle> oracles;
      std::vector<Candidate> candidates;
      std::vector<size_t> keys;
      const size_t batch = IsLarge(best_.oracle) ? 1 : probe_.batch();
      for (; position < count && oracles.size() < batch; ++position) {
        std::string change;
        std::optional<Oracle> oracle = make(position, change);
        if (!oracle) continue;
        const Complexity complexity = ComplexityOf(*oracle);
        if (!(complexity < complexity_)) continue;
        const size_t key = absl::HashOf(ToProto(oracle->subject()).SerializeAsString());
        if (const auto tried = tried_.find(key); tried != tried_.end()) {
          if (tried->second == Probe::Answer::kPasses) NotePassing(*oracle, change);
          continue;
        }
        if (std::ranges::count(keys, key) > 0) continue;
        keys.push_back(key);
        candidates.push_back({position, std::move(change), complexity});
        oracles.push_back(*std::move(oracle));
      }
      const std::vector<Probe::Answer> answers = probe_.Try(oracles);
      std::optional<size_t> adopted;
      for (size_t i = 0; i < answers.size(); ++i) {
        if (answers[i] != Probe::Answer::kFails) {
          tried_[keys[i]] = answers[i];
          if (answers[i] == Probe::Answer::kPasses && !adopted)
            NotePassing(oracles[i], candidates[i].change);
        } else if (candidates[i].complexity < complexity_ && !only_seeks_pass_) {
          best_ = {WithPlainNames(std::move(oracles[i]))};
          complexity_ = candidates[i].complexity;
          adopted = adopted.value_or(candidates[i].position);
        }
      }
      if (adopted) return adopted;
    }
    return std::nullopt;
  }

  // The first is the nearest: edits come in the order of how much they tell a reader.
  void NotePassing(const Oracle& oracle, const std::string& change) {
    if (best_.passing || change.empty()) return;
    best_.passing = oracle.subject();
    best_.passing_change = change;
  }

  // Removes runs of nodes, from half the graph down to single ones.
  bool DropNodes() {
    bool progress = false;
    for (size_t run = std::bit_floor(best_.oracle.subject().nodes.size()); run >= 1; run /= 2) {
      for (std::optional<size_t> from = 0; from;) {
        const size_t nodes = best_.oracle.subject().nodes.size();
        if (nodes <= run) break;
        from = Search(*from, (nodes + run - 1) / run, [&](size_t k, std::string& change) {
          if (run == 1) change = "without " + best_.oracle.subject().nodes[k].op;
          return WithoutNodes(best_.oracle, k * run, run);
        });
        progress |= from.has_value();
      }
    }
    return progress;
  }

  bool SimplifySession() {
    bool progress = false;
    for (bool adopted = true; adopted; progress |= adopted) {
      const std::vector<SessionEdit> edits = SessionEdits(best_.oracle.subject());
      adopted = Search(0, edits.size(), [&](size_t k, std::string& change) {
                  change = edits[k].change;
                  const Case& c = edits[k].edited;
                  if (c.inputs != best_.oracle.subject().inputs) return IfValid(c);
                  return HasValidFeeds(c) ? std::optional(best_.oracle.InSession(c.session))
                                          : std::nullopt;
                }).has_value();
    }
    return progress;
  }

  // Lowers each size of at least `least`, the largest first: with all that equal it, and then
  // alone.
  bool BisectSizes(int64_t least) {
    bool progress = false;
    for (std::set<std::pair<std::string, int64_t>> done; !probe_.expired();) {
      const Plan plan = SimplestPlan(best_.oracle);
      std::vector<Extent> extents = ExtentsOf(plan);
      for (const Extent& one : ExtentsOf(plan)) {
        if (one.kind == Extent::Kind::kCount) continue;
        const auto set = [from = one.value](Plan& p, int64_t to) { SetEveryExtent(p, from, to); };
        extents.insert(extents.begin(), {one.kind, "", "", one.value, set});
      }
      const bool many = extents.size() > kMostBisectedAlone;
      std::erase_if(extents, [&](const Extent& one) {
        const bool among_many = many && !one.name.empty() && one.kind != Extent::Kind::kCount;
        return one.value < least || among_many || done.contains({one.name, one.value});
      });
      if (extents.empty()) break;
      const Extent& extent = *std::ranges::max_element(extents, {}, &Extent::value);
      const int64_t lowered = Bisect(plan, extent);
      progress |= lowered < extent.value;
      done.insert({{extent.name, extent.value}, {extent.name, lowered}});
    }
    return progress;
  }

  int64_t Bisect(const Plan& plan, const Extent& extent) {
    const auto fails = [&](int64_t size) {
      return Search(0, 1,
                    [&](size_t, std::string& change) {
                      if (size + 1 == extent.value) change = SizeChange(extent, size);
                      Plan edited = plan;
                      extent.set(edited, size);
                      return Rebuild(edited);
                    })
          .has_value();
    };
    // A size that has been bisected before is only checked again.
    if ((!bisected_.emplace(extent.value).second || only_seeks_pass_) && !fails(1) &&
        !fails(extent.value - 1)) {
      return extent.value;
    }
    const int64_t least = LeastFailingSize(extent.value, fails);
    bisected_.insert(least);
    return least;
  }

  static std::string SizeChange(const Extent& extent, int64_t to) {
    const std::string change = absl::StrCat(WithCommas(to), " for ", WithCommas(extent.value));
    if (extent.kind == Extent::Kind::kAxis && extent.name.empty()) return "with length " + change;
    return absl::StrCat("with ", change, extent.name.empty() ? "" : " as ", extent.name);
  }

  bool Apply(EditPass pass) {
    bool progress = false;
    for (std::optional<size_t> from = 0; from;) {
      const Plan plan = SimplestPlan(best_.oracle);
      const Edits edits = pass(plan);
      from = Search(*from, edits.size(), [&](size_t k, std::string& change) {
        change = edits[k].change;
        return Edited(plan, edits[k]);
      });
      progress |= from.has_value();
    }
    return progress;
  }

  Shrunk best_;
  Complexity complexity_;
  const Probe& probe_;
  // The variants that did not fail.
  absl::flat_hash_map<size_t, Probe::Answer> tried_;
  std::set<int64_t> bisected_;
  // Set once the case is final, and only its nearest pass is wanted.
  bool only_seeks_pass_ = false;
};

}  // namespace

Shrunk Shrink(Oracle failing, const Probe& probe) {
  if (!HasControlFlow(failing.subject())) return Shrinker(std::move(failing), probe).Run();
  Shrunk shrunk =
      ShrinkControlFlow(Shrinker(std::move(failing), probe).WithSimplestSession(), probe);
  shrunk.finished = !probe.expired();
  return HasControlFlow(shrunk.oracle.subject()) ? shrunk : Shrink(std::move(shrunk.oracle), probe);
}

}  // namespace opdiff
