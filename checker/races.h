// Where a race between threads is possible, and how many runs the search for one is worth.
#pragma once

#include "checker/oracle.h"
#include "checker/session_runs.h"

namespace opdiff {

// On two busy cores, lost updates show in about one run of a hundred, and in some sessions never.
inline constexpr RepeatLimit kLongRaceSearch = {4096, absl::Seconds(10)};

// Whether a node combines thousands of updates at places that its data chooses. Threads that divide
// such a node write to the same elements, where those of any other can each have their own.
bool HasCollidingWrites(const Case& c);

// No runs for a case that is too small to divide among threads, or too slow to load again.
RepeatLimit RaceSearchLimit(const Oracle& oracle);

}  // namespace opdiff
