// Replays findings on today's backends.
#pragma once

#include "absl/functional/function_ref.h"
#include "opdiff/v1/triage.pb.h"
#include "service/backend_pool.h"
#include "service/state.h"

namespace opdiff {

// Each finding's results are stored as soon as it is done, and `cancelled` is asked before the
// next.
absl::Status Recheck(State& state, BackendPool& pool, const v1::RecheckRequest& request,
                     absl::FunctionRef<bool()> cancelled, v1::RecheckResponse& response);

}  // namespace opdiff
