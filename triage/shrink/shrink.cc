#include "triage/shrink/shrink.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "core/recipe.h"
#include "fuzzers/generate/extents.h"
#include "ops/control/operators.h"
#include "triage/explain/count_words.h"
#include "triage/explain/traits.h"
#include "triage/shrink/bisect.h"
#include "triage/shrink/control_flow.h"
#include "triage/shrink/sessions.h"
#include "triage/shrink/subgraph.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// Less is simpler; earlier entries count for more. Every accepted edit lowers it, so shrinking
// ends.
enum Measure : uint8_t {
  kNodes,
  kUnusualOperators,
  kOpenQuestions,
  kDefiningTraits,
  kOtherTraits,
  kElements,
  kParts,
  kUnusualTypes,
  kParameters,
  kData,
  kMeasures
};
using Complexity = std::array<double, kMeasures>;

// Rises with the digits that it takes to write a number. It is least for 1.
double Weight(double x) {
  if (std::isnan(x)) return 4000;
  if (std::isinf(x)) return 3000;
  if (x == 0) return 0.5;
  double digits = 0;
  for (double rest = std::scalbn(x, -std::ilogb(x)); rest != std::round(rest); rest *= 2) ++digits;
  return (x < 0 ? 1.5 : 0) + std::fabs(std::log2(std::fabs(x))) + digits;
}

double Weight(const Attribute& value) {
  double weight = 0;
  if (const auto* one = std::get_if<int64_t>(&value)) weight = std::log1p(std::fabs(*one - 0.25));
  if (const auto* real = std::get_if<float>(&value)) weight = Weight(*real);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    for (const int64_t element : *list) weight += 1 + Weight(Attribute(element));
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    for (const float element : *list) weight += 1 + Weight(element);
  }
  return weight;
}

Complexity Measured(const Oracle& oracle) {
  const Case& c = oracle.subject();
  static const std::vector<DType>& types = *new std::vector(kEveryType.List());
  const auto type_rank = [](DType dtype) {
    return std::ranges::find(types, dtype) - types.begin();
  };
  Complexity m = {};
  m[kNodes] = static_cast<double>(c.nodes.size());
  m[kOpenQuestions] = static_cast<double>(oracle.questions().size());
  m[kParts] = static_cast<double>(c.outputs.size() + c.constants.size());
  if (c.opsets.contains("")) m[kUnusualTypes] = std::abs(c.opsets.at("") - kUsualOpset) / 100.0;
  m[kDefiningTraits] = static_cast<double>(SessionTraits(c).size());
  for (size_t i = 0; i < c.nodes.size() && !HasControlFlow(c); ++i) {
    const Node& node = c.nodes[i];
    m[kUnusualOperators] += OperatorRank(*FindOperator(node.domain, node.op));
    for (const auto& [key, trait] : TraitsOf(c, i, oracle.values())) {
      ++m[trait.defining ? kDefiningTraits : kOtherTraits];
    }
    m[kParts] += static_cast<double>(node.attributes.size());
    for (const auto& [name, value] : node.attributes) {
      if (name != "to" && name != "output_dtype") m[kParameters] += Weight(value);
    }
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const Bounded& output = *oracle.values().Find(name);
      m[kUnusualTypes] += static_cast<double>(type_rank(output.dtype()));
      m[kParameters] += std::log1p(output.size());
    }
  }
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const auto& [name, tensor] : *leaves) {
      double count = 1;
      for (const int64_t dim : tensor.dims())
        count *= std::max(static_cast<double>(dim), 1.5) - (dim == 1 ? 0.5 : 0);
      m[kElements] += count;
      m[kParts] += 1 + tensor.rank();
      m[kUnusualTypes] += static_cast<double>(type_rank(tensor.dtype()));
      const Tensor& data = tensor.recipe() != nullptr ? tensor.recipe()->values : tensor;
      for (int64_t i = 0; i < data.size(); ++i) m[kData] += Weight(data.Float(i));
    }
  }
  m[kParts] += c.session.threads;
  for (const auto& [name, symbols] : c.session.symbols) {
    m[kParts] += static_cast<double>(symbols.size() - std::ranges::count(symbols, ""));
  }
  for (const Feed& feed : c.session.earlier_feeds) {
    for (const NamedTensor& input : feed)
      m[kElements] += static_cast<double>(input.tensor.size() + 1);
    m[kData] += feed == c.inputs ? 0 : 1;
  }
  return m;
}

std::optional<Oracle> IfValid(Case c) {
  Oracle oracle(std::move(c));
  const bool valid = oracle.has_values() && HasValidFeeds(oracle.subject());
  return valid ? std::optional(std::move(oracle)) : std::nullopt;
}

// Sizes from this one on are bisected.
constexpr int64_t kLeastBisected = 8;
// In a case with more sizes than this, only equal ones are bisected, together.
constexpr size_t kMostBisectedAlone = 128;

Oracle WithPlainNames(Oracle oracle) {
  if (HasControlFlow(oracle.subject())) return oracle;
  Case renamed = Renamed(oracle.subject());
  return renamed == oracle.subject() ? std::move(oracle) : Oracle(std::move(renamed));
}

class Shrinker {
 public:
  Shrinker(Oracle failing, const Probe& probe) : best_{std::move(failing)}, probe_(probe) {
    complexity_ = Measured(best_.oracle);
  }

  Shrunk Run() && {
    bool progress = true;
    while (progress && !probe_.expired()) {
      best_.passing.reset();
      progress = SimplifySession();
      progress |= DropNodes();
      // Every other trial is quicker after this.
      progress |= BisectSizes(kIncidentalElements + 1);
      for (const EditPass pass : kEditPasses) {
        if (pass == ShapeEdits) progress |= BisectSizes(kLeastBisected);
        progress |= Apply(pass);
      }
    }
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

  // Tries the candidates from `position` on, in batches. Returns that of the first to be adopted.
  std::optional<size_t> Search(
      size_t position, size_t count,
      absl::FunctionRef<std::optional<Oracle>(size_t, std::string&)> make) {
    while (position < count && !probe_.expired()) {
      std::vector<Oracle> oracles;
      std::vector<Candidate> candidates;
      std::vector<size_t> keys;
      const size_t batch = IsLarge(best_.oracle) ? 1 : probe_.batch();
      for (; position < count && oracles.size() < batch; ++position) {
        std::string change;
        std::optional<Oracle> oracle = make(position, change);
        if (!oracle) continue;
        const Complexity complexity = Measured(*oracle);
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
        } else if (candidates[i].complexity < complexity_) {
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
    if (!bisected_.emplace(extent.value).second && !fails(1) && !fails(extent.value - 1)) {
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
};

}  // namespace

std::vector<double> ComplexityOf(const Oracle& oracle) {
  const Complexity measures = Measured(oracle);
  return {measures.begin(), measures.end()};
}

Case Renamed(Case c) {
  std::map<std::string, std::string> names = {{"", ""}};
  for (const auto& [leaves, prefix] : {std::pair(&c.inputs, "x"), std::pair(&c.constants, "c")}) {
    for (size_t i = 0; i < leaves->size(); ++i) {
      (*leaves)[i].name = names[(*leaves)[i].name] = absl::StrCat(prefix, i);
    }
  }
  int results = 0;
  for (Node& node : c.nodes) {
    for (std::string& name : node.inputs) name = names.at(name);
    for (std::string& name : node.outputs) {
      if (!name.empty()) name = names[name] = absl::StrCat("y", results++);
    }
  }
  for (Output& output : c.outputs) output.name = names.at(output.name);
  for (Feed& feed : c.session.earlier_feeds) {
    for (NamedTensor& input : feed) input.name = names[input.name];
  }
  for (auto& [name, symbols] : std::exchange(c.session.symbols, {})) {
    c.session.symbols[names[name]] = std::move(symbols);
  }
  return c;
}

Plan SimplestPlan(const Oracle& oracle) {
  Plan plan = PlanOf(oracle.subject(), oracle.values());
  for (Step& step : plan.steps) step.hints.simplest = true;
  plan.may_lack_bounds = !oracle.status().ok();
  return plan;
}

std::optional<Oracle> Rebuild(const Plan& plan) {
  Rng rng(0);
  std::optional<Oracle> oracle;
  CaseBuilder builder(plan.onnx_opset, rng, Budget{.elements = 1 << 22, .work = 1e8});
  builder.scope().recipes = true;
  if (AddSteps(plan, builder) == 0 && !builder.nodes().empty()) {
    oracle = Finished(builder, plan.outputs);
  } else if (plan.may_lack_bounds) {
    CaseBuilder large = CaseBuilder::ForLargeCase(plan.onnx_opset, rng);
    if (AddSteps(plan, large) > 0 || large.nodes().empty()) return std::nullopt;
    oracle = IfValid(large.Finish(plan.outputs));
  }
  if (!oracle || plan.session == Session()) return oracle;
  oracle = oracle->InSession(CarrySession(plan.session, plan.fed, oracle->subject().inputs));
  return HasValidFeeds(oracle->subject()) ? oracle : std::nullopt;
}

std::optional<Oracle> Edited(Plan plan, const Edit& edit) {
  edit.apply(plan);
  return Rebuild(plan);
}

std::optional<Oracle> WithoutNodes(const Oracle& oracle, size_t first, size_t count) {
  std::vector<bool> keep(oracle.subject().nodes.size());
  for (size_t i = 0; i < keep.size(); ++i) keep[i] = i < first || i >= first + count;
  return IfValid(Subgraph(oracle.subject(), oracle.values(), keep));
}

Shrunk Shrink(Oracle failing, const Probe& probe) {
  if (!HasControlFlow(failing.subject())) return Shrinker(std::move(failing), probe).Run();
  Shrunk shrunk =
      ShrinkControlFlow(Shrinker(std::move(failing), probe).WithSimplestSession(), probe);
  return HasControlFlow(shrunk.oracle.subject()) ? shrunk : Shrink(std::move(shrunk.oracle), probe);
}

}  // namespace opdiff
