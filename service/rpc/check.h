// Implements Checker.Check and Checker.Judge, for cases from a request or from this process.
#pragma once

#include "opdiff/v1/checker.pb.h"
#include "service/rpc/backend_pool.h"
#include "service/rpc/case_source.h"
#include "service/rpc/request_limiter.h"

namespace opdiff {

// `request` says how to judge `cases`. The cases in `request` itself are ignored.
absl::Status Check(BackendPool& pool, const v1::CheckRequest& request, const CaseSource& cases,
                   Tally& tally, v1::CheckResponse& response);

absl::Status Judge(const v1::JudgeRequest& request, Tally& tally, v1::JudgeResponse& response);

}  // namespace opdiff
