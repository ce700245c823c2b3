// Cases for a test that runs in another process, as `opdiff.testing.cases` makes one.
#pragma once

#include <functional>

#include "core/status.h"
#include "opdiff/v1/checker.pb.h"

namespace opdiff::cli {

// As Checker.Generate. With `large`, every fifth case is grown to up to about 2^16 elements.
absl::StatusOr<v1::GenerateResponse> GenerateTestCases(const v1::GenerateRequest& request,
                                                       bool large);

// Runs the test on a case. KIND_OUTPUTS says that it passes, and KIND_REJECTED how it fails.
using RunTest = std::function<v1::CaseResult(const v1::Assignment&)>;

// The simplest variant of the request's one case that fails the test as its result says.
absl::StatusOr<v1::Assignment> ShrinkTestCase(const v1::SubmitResultsRequest& request,
                                              const RunTest& run);

}  // namespace opdiff::cli
