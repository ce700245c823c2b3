#include "ops/coverage_anchor.h"

namespace opdiff {

void CoverageAnchor() {}

}  // namespace opdiff
