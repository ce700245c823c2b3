// Lets a program tell the coverage counters of ops/ from those of its other code.
#pragma once

namespace opdiff {

// Increments its one counter, which lies among those of ops/, and does nothing else.
void CoverageAnchor();

}  // namespace opdiff
