// Reduces a failing case while it keeps failing in the same way.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/oracle.h"
#include "fuzzers/generate/plan.h"
#include "triage/shrink/edits.h"
#include "triage/shrink/probe.h"

namespace opdiff {

struct Shrunk {
  Oracle oracle;
  // The variant one edit away that passes, and how it differs.
  std::optional<Case> passing;
  std::string passing_change;
};

// Simplifies the valid case `failing` until no edit helps or the probe expires. It aims for a plain
// session, fewer nodes, default attributes, lower rank, shorter axes, ordinary types and plain
// values.
Shrunk Shrink(Oracle failing, const Probe& probe);

// SimplestPlan turns a case into a plan that is rebuilt without random choices. Rebuild turns such
// a plan back into a case, or gives nothing if the case is not valid.
Plan SimplestPlan(const Oracle& oracle);
std::optional<Oracle> Rebuild(const Plan& plan);

// The plan after an edit, rebuilt.
std::optional<Oracle> Edited(Plan plan, const Edit& edit);

// A valid case without up to `count` nodes from `first` on, if what remains is valid.
std::optional<Oracle> WithoutNodes(const Oracle& oracle, size_t first, size_t count);

// The measure that shrinking minimises. Of two valid cases, the one whose list is lexicographically
// smaller is the simpler.
std::vector<double> ComplexityOf(const Oracle& oracle);

// The same case, with its values called x0, c0, y0 and so on in order of use.
Case Renamed(Case c);

}  // namespace opdiff
