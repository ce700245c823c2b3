// Reduces a failing case while it keeps failing in the same way.
#pragma once

#include <optional>
#include <string>

#include "checker/oracle.h"
#include "triage/shrink/probe.h"

namespace opdiff {

struct Shrunk {
  Oracle oracle;
  // The variant one edit away that passes, and how it differs.
  std::optional<Case> passing;
  std::string passing_change;
  // False if time ran out, so that the case may have conditions that it does not need.
  bool finished = true;
  // False if the case has negative values only because ordinary data has.
  bool needs_negative_values = true;
};

// Simplifies the valid case `failing` until no edit helps or the probe expires. It aims for a plain
// session, fewer nodes, default attributes, lower rank, shorter axes, ordinary types and plain
// values. Then it looks nearby for the case that convinces most (redraw.h).
Shrunk Shrink(Oracle failing, const Probe& probe);

}  // namespace opdiff
