// Takes one failing case to a shrunk and explained failure.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checker/opinions.h"
#include "opdiff/v1/finding.pb.h"
#include "triage/explain/describe.h"  // IWYU pragma: export
#include "triage/shrink/probe.h"
#include "triage/shrink/shrink.h"

namespace opdiff {

// A case, and what one backend does wrong on it.
struct Suspect {
  Oracle oracle;
  Judgement judgement;
  // If the case is one node cut from a larger graph, the index of that node in the graph.
  std::optional<size_t> node;
};

class Reducer {
 public:
  // `peers` are asked for their opinion of each shrunk case. `cancelled` cuts shrinking short.
  explicit Reducer(
      std::vector<Backend*> peers, Watcher watcher = nullptr,
      std::function<bool()> cancelled = [] { return false; })
      : peers_(std::move(peers)), watcher_(std::move(watcher)), cancelled_(std::move(cancelled)) {}

  // The first node that goes wrong by itself when it is fed the reference's values, or else the
  // whole graph. That node's verdict may differ: a wrong shape is rejected further on.
  Suspect Isolate(Suspect suspect, Backend& backend) const;

  // Confirms, shrinks and explains a failure. Empty for a timeout that does not repeat, which was
  // more likely caused by a busy machine than by the backend, and for one that a large case earns
  // only by its size.
  std::optional<v1::Failure> Reduce(const Suspect& suspect, Backend& backend) const;

  // Says that backends of this family fail at random, so that no single failure of theirs is
  // believed.
  void Doubt(const std::string& family) { doubted_.insert(family); }

  // Whether the backend fails the case again, twice.
  bool Repeats(const Suspect& suspect, Backend& backend) const;

  bool cancelled() const { return cancelled_(); }

  // Whether Reduce also tries a failure on other versions of the backend.
  bool HasOtherVersions(const BackendInfo& backend) const;

 private:
  std::optional<v1::Failure> ShrinkAndExplain(const Suspect& suspect, Backend& backend) const;
  v1::Failure Explain(const Suspect& suspect, const Shrunk& shrunk, Probe& probe,
                      v1::Explanation explanation) const;

  // Empty if the suspect's one node is the place of the fault.
  std::optional<Suspect> LookBehindNode(const Suspect& suspect, Backend& backend) const;

  // Returns the backend's own judgement of the case, if it fails as `verdict` this time too.
  std::optional<Judgement> GatherOpinions(const Oracle& oracle, Backend& backend, Verdict verdict,
                                          v1::Explanation& explanation) const;

  std::vector<Backend*> peers_;
  Watcher watcher_;
  std::function<bool()> cancelled_;
  std::set<std::string> doubted_;
};

}  // namespace opdiff
