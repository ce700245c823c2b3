// Cuts a user's model into cases: its own nodes and subgraphs, at its own shapes.
#pragma once

#include <vector>

#include "core/case.h"
#include "core/rng.h"
#include "fuzzers/generate/generator.h"

namespace opdiff {

struct ModelParts {
  // Single nodes first. Parts that differ only in their names and data are listed once.
  std::vector<Case> parts;
  // The selected nodes that are in no part: too large to judge quickly, or of shapes that take a
  // run to find.
  int64_t nodes_left_out = 0;
};

// Large weights become recipes of their own values, and large computed values stand-ins, so that
// each part is stored in a few kilobytes.
ModelParts PartsOf(const Case& model, const Generator& generator, Rng& rng);

// Whether a case in a corpus is such a part. It is then run as it is, and never mutated as a small
// case would be.
bool IsModelPart(std::string_view name);

// The name of a seed that is a small case of the user's, unchanged.
inline constexpr std::string_view kUsersCaseName = "from the user's corpus";
inline bool IsUsersCase(std::string_view name) {
  return name == kUsersCaseName || IsModelPart(name);
}

}  // namespace opdiff
