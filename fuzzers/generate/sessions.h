// Puts a case in a session as production has them: symbolic dims, feeds that grow and shrink,
// threads, and reused memory.
#pragma once

#include <vector>

#include "checker/oracle.h"
#include "core/rng.h"

namespace opdiff {

// One valid case for each feed of a new session, each continuing the one before. The first has the
// inputs of `first`, which needs bounds, and so often has the last. The session uses only
// `abilities`, and the result is empty if they allow nothing.
std::vector<Oracle> DrawSession(const Oracle& first, const SessionAbilities& abilities, Rng& rng);

// Settings alone, for a case that is too costly to run twice.
Session DrawSettings(const Case& c, const SessionAbilities& abilities, Rng& rng);

}  // namespace opdiff
