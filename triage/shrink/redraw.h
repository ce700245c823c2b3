// Searches around a shrunk case by drawing parts of it anew, where single edits no longer help.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "triage/shrink/probe.h"

namespace opdiff {

// A failing case that lacks one of this one's conditions and has no other. One defect often shrinks
// to several forms, each with a condition that only its own values or geometry need.
std::optional<Oracle> WithoutACondition(const Oracle& shrunk, const Probe& probe);

// A failing case that convinces more, if there is one: it has less that is unusual, a larger error,
// or values that can be told apart. It has no further condition, and is at most a little larger.
std::optional<Oracle> MoreConvincing(const Oracle& shrunk, const Probe& probe);

}  // namespace opdiff
