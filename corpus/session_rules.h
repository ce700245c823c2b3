// The rules for a session that a user has written.
#pragma once

#include "core/case.h"

namespace opdiff {

// Refuses a session that FitSession would have to cut down, since the case would then run in
// another than the one that it states.
absl::Status CheckSession(const Case& c);

}  // namespace opdiff
