// Tells a refusal that states a limit of the backend from one that shows a defect.
#pragma once

#include <string_view>

#include "opdiff/v1/finding.pb.h"

namespace opdiff {

// Whether an error message says in words what the backend does not take. In doubt it is false,
// since a declared limit fails no job.
bool StatesLimit(std::string_view message);

// Whether the finding is a refusal with such a message, which the backend gives every time and
// without its optimiser too, and which no person has taken for a defect.
bool IsDeclaredLimit(const v1::Finding& finding);

}  // namespace opdiff
