// Says whether a failure starts in ONNX's own shape inference, on which many runtimes rely.
#pragma once

#include "checker/oracle.h"
#include "opdiff/v1/finding.pb.h"

namespace opdiff {

// Runs libonnx's shape inference on the case. Sets `origin` if it departs from the specification
// and gives the very shape, or the very error, that `judgement` holds against the backend.
void ExplainOrigin(const Oracle& oracle, const Judgement& judgement, v1::Explanation& explanation);

}  // namespace opdiff
