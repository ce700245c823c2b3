// Answers reported divergences.
#pragma once

#include "opdiff/v1/triage.pb.h"
#include "service/backend_pool.h"
#include "service/state.h"
#include "service/workload.h"

namespace opdiff {

absl::Status Submit(State& state, BackendPool& pool, const v1::SubmitRequest& request, Tally& tally,
                    v1::SubmitResponse& response);

}  // namespace opdiff
