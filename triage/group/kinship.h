// Whether two shrunk failures have one cause. docs/grouping.md gives the rules in words.
#pragma once

#include <cstdint>

#include "opdiff/v1/finding.pb.h"

namespace opdiff {

enum class Kinship : uint8_t {
  kNone,
  // One cause that shows in another operator, beside another neighbour, or with another verdict.
  // The failures are two findings of one group, so that each can still be tracked.
  kGroup,
  // One finding.
  kSame,
};

struct Cause {
  v1::Verdict verdict;
  const v1::Trigger& trigger;
};

// For two failures of one backend family. It is symmetric, and groups are its transitive closure,
// so they do not depend on the order in which failures arrive.
Kinship KinshipOf(const Cause& a, const Cause& b);

}  // namespace opdiff
