#include "triage/shrink/variants.h"

#include <bit>
#include <optional>

#include "core/rng.h"
#include "triage/shrink/complexity.h"
#include "triage/shrink/edits.h"
#include "triage/shrink/rebuild.h"

namespace opdiff {
namespace {

// A walk makes random edits, one upon another. It ends after so many that help, or that do not.
constexpr unsigned kLongestWalk = 16;
constexpr int kMissesInWalk = 24;
constexpr int kWalksOfEachKind = 2;

// A large case has thousands of edits, of which the bolder come first.
constexpr size_t kEditsOfOnePass = 400;

class Collector {
 public:
  Collector(const Oracle& start, const std::function<bool()>& cancelled)
      : start_(start), complexity_(ComplexityOf(start)), cancelled_(cancelled) {}

  std::vector<SimplerCase> Run() && {
    DropNodes();
    const Plan plan = SimplestPlan(start_);
    for (const EditPass pass : kEditPasses) {
      const Edits edits = pass(plan);
      for (size_t k = 0; k < edits.size() && k < kEditsOfOnePass && !cancelled_(); ++k) {
        if (const auto edited = Edited(plan, edits[k])) Add(*edited, edits[k].change);
      }
    }
    for (int walk = 0; walk < kWalksOfEachKind; ++walk) {
      for (const EditPass pass : kEditPasses) Walk({pass});
      Walk({ParameterEdits, DataEdits, TypeEdits});
      Walk(kEditPasses);
    }
    return std::move(variants_);
  }

 private:
  void Add(const Oracle& oracle, std::string change = "") {
    std::vector<double> complexity = ComplexityOf(oracle);
    if (complexity >= complexity_) return;
    variants_.push_back({Renamed(oracle.subject()), std::move(complexity), std::move(change)});
  }

  // Removes runs of nodes, from single ones up to half the graph.
  void DropNodes() {
    const Case& c = start_.subject();
    const size_t nodes = c.nodes.size();
    for (size_t run = 1; run < nodes; run *= 2) {
      for (size_t first = 0; first < nodes && !cancelled_(); first += run) {
        const std::optional<Oracle> part = WithoutNodes(start_, first, run);
        if (part) Add(*part, run == 1 ? "without " + c.nodes[first].op : "");
      }
    }
  }

  void Walk(absl::Span<const EditPass> passes) {
    Plan plan = SimplestPlan(start_);
    std::vector<double> complexity = complexity_;
    std::optional<Oracle> last;
    unsigned steps = 0;
    for (int misses = 0; steps < kLongestWalk && misses < kMissesInWalk && !cancelled_();) {
      const Edits edits = rng_.Pick(passes)(plan);
      std::optional<Oracle> next = edits.empty() ? std::nullopt : Edited(plan, rng_.Pick(edits));
      if (!next || ComplexityOf(*next) >= complexity) {
        ++misses;
        continue;
      }
      plan = SimplestPlan(*next);
      complexity = ComplexityOf(*next);
      if (++steps > 1 && std::has_single_bit(steps)) Add(*next);
      last = std::move(next);
    }
    if (last && !std::has_single_bit(steps)) Add(*last);
  }

  const Oracle& start_;
  const std::vector<double> complexity_;
  const std::function<bool()>& cancelled_;
  Rng rng_{1};
  std::vector<SimplerCase> variants_;
};

}  // namespace

std::vector<SimplerCase> SimplerVariants(const Oracle& oracle,
                                         const std::function<bool()>& cancelled) {
  return Collector(oracle, cancelled).Run();
}

}  // namespace opdiff
