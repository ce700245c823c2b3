// Variants of a failing case, made through its plan.
#pragma once

#include <cstdint>
#include <optional>

#include "checker/oracle.h"
#include "fuzzers/generate/plan.h"
#include "triage/shrink/edits.h"

namespace opdiff {

// SimplestPlan turns a case into a plan that is rebuilt without random choices. Rebuild turns a
// plan back into a case in its session, or gives nothing if the case is not valid. `seed` is for
// steps that are no longer `simplest`.
Plan SimplestPlan(const Oracle& oracle);
std::optional<Oracle> Rebuild(const Plan& plan, uint64_t seed = 0);

// The plan after an edit, rebuilt.
std::optional<Oracle> Edited(Plan plan, const Edit& edit);

// Empty unless the case and each of its feeds are valid.
std::optional<Oracle> IfValid(Case c);

// A valid case without up to `count` nodes from `first` on, if what remains is valid.
std::optional<Oracle> WithoutNodes(const Oracle& oracle, size_t first, size_t count);

// Whether the cases have the same operators, each reading the results of the same others.
// Rebuilding cuts an edge whose value no longer fits.
bool HasSameWiring(const Case& a, const Case& b);

// The same case, with its values called x0, c0, y0 and so on in order of use.
Case Renamed(Case c);

}  // namespace opdiff
