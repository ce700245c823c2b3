// Findings store large tensors as recipes. A caller that has not asked for those gets the data.
#pragma once

#include "core/case.h"
#include "opdiff/v1/triage.pb.h"

namespace opdiff {

// The same case, which ToProto and WriteCaseJson write with all of its data.
Case WithoutRecipes(Case c);

// The elements that FromProto would make from the recipes of a case, without making them.
int64_t RecipeElements(const v1::Case& message);

// These put data in place of each recipe. They fail if one finding's would pass 256 MiB.
absl::Status ExpandRecipes(v1::GetFindingResponse& found);
absl::Status ExpandRecipes(v1::StoredFinding& stored);

// For an answer that only names a finding: a large passing case is left out.
void ExpandSmallRecipes(v1::Finding& finding);

}  // namespace opdiff
