#include "checker/shipped_runs.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace opdiff {
namespace {

// Running so small a case costs far less than loading it, so its first feed is repeated more often.
constexpr int64_t kSmallCaseElements = 4096;
constexpr size_t kSmallCaseRepeats = 3;

constexpr size_t kLongestSession = kMaxEarlierFeeds - kSmallCaseRepeats;

bool SameDims(const Case& a, const Case& b) {
  return std::ranges::equal(a.inputs, b.inputs, [](const NamedTensor& x, const NamedTensor& y) {
    return x.tensor.dims() == y.tensor.dims();
  });
}

std::vector<SessionPlan> FirstPlans(absl::Span<const Case> cases, const std::vector<bool>& exact,
                                    const SessionAbilities& abilities) {
  std::vector<SessionPlan> plans;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& c = cases[i];
    if (abilities.feeds && i > 0 && !exact[i - 1] && !exact[i] &&
        plans.back().feeds.size() < kLongestSession && SameModel(cases[i - 1], c) &&
        (abilities.symbolic_dims || SameDims(cases[i - 1], c))) {
      plans.back().feeds.push_back(&c);
    } else if (exact[i]) {
      plans.push_back({c.session, {&c}});
    } else {
      plans.push_back({FitSession({.symbols = c.session.symbols}, c.inputs, abilities), {&c}});
    }
  }
  return plans;
}

}  // namespace

bool SameModel(const Case& a, const Case& b) {
  const auto fits = [&](const NamedTensor& x, const NamedTensor& y) {
    if (x.name != y.name || x.tensor.dtype() != y.tensor.dtype() ||
        x.tensor.rank() != y.tensor.rank()) {
      return false;
    }
    const auto open = a.session.symbols.find(x.name);
    const bool has_symbols =
        open != a.session.symbols.end() && std::ssize(open->second) == x.tensor.rank();
    for (int axis = 0; axis < x.tensor.rank(); ++axis) {
      const bool fixed = !has_symbols || open->second[axis].empty();
      if (fixed && x.tensor.dim(axis) != y.tensor.dim(axis)) return false;
    }
    return true;
  };
  return a.session.symbols == b.session.symbols && std::ranges::equal(a.inputs, b.inputs, fits) &&
         a.opsets == b.opsets && a.nodes == b.nodes && a.constants == b.constants &&
         std::ranges::equal(a.outputs, b.outputs, {}, &Output::name, &Output::name);
}

std::vector<CaseRuns> RunAsShipped(Backend& backend, absl::Span<const Case> cases,
                                   const std::vector<bool>& exact, const RunOptions& options) {
  const SessionAbilities& abilities = backend.info().sessions;
  std::vector<CaseRuns> all(cases.size());
  const auto of = [&](const Case* c) -> CaseRuns& { return all[c - cases.data()]; };
  const auto run = [&](std::vector<SessionPlan> plans) {
    for (FeedRun& one : RunPlans(backend, std::move(plans), options)) {
      of(&one.subject()).runs.push_back(std::move(one));
    }
  };
  for (size_t i = 0; i < cases.size(); ++i) all[i].exact = exact[i];
  std::vector<SessionPlan> plans = FirstPlans(cases, exact, abilities);
  run(plans);

  for (SessionPlan& plan : plans) {
    std::erase_if(plan.feeds, [&](const Case* c) {
      return std::ranges::any_of(of(c).runs, [](const FeedRun& one) {
        return one.outcome.kind != Outcome::Kind::kOutputs;
      });
    });
    if (plan.feeds.empty()) continue;
    of(std::ranges::max(plan.feeds, {}, [](const Case* c) { return LeafElements(*c); })).largest =
        true;
    const Case* first = plan.feeds[0];
    if (of(first).exact || !(abilities.feeds || abilities.threads || abilities.reuse_memory)) {
      plan.feeds.clear();
      continue;
    }
    if (abilities.threads) plan.settings.threads = kSeveralThreads;
    plan.settings.reuse_memory = abilities.reuse_memory;
    if (!abilities.feeds) continue;
    const size_t repeats = LeafElements(*first) < kSmallCaseElements ? kSmallCaseRepeats : 1;
    plan.feeds.insert(plan.feeds.end(), repeats, first);
  }
  std::erase_if(plans, [](const SessionPlan& plan) { return plan.feeds.empty(); });
  run(std::move(plans));
  return all;
}

}  // namespace opdiff
