// The files of a bug report on one finding.
#pragma once

#include "opdiff/v1/triage.pb.h"
#include "service/rpc/backend_pool.h"
#include "service/storage/state.h"

namespace opdiff {

// Asks the finding's backend which model it reads. If the pool cannot reach it, the model is
// standard ONNX, and the report says so.
absl::Status ExportFinding(State& state, BackendPool& pool, const v1::ExportFindingRequest& request,
                           v1::ExportFindingResponse& response);

}  // namespace opdiff
